import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from config.launcher.errors import LaunchError
from config.launcher.home import read_record, secret_key, server_home


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("RECOLLECT_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("RECOLLECT_SECRET_KEY", raising=False)
    return tmp_path / "home"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_data_folder_is_private(home):
    assert mode(server_home()) == 0o700


def test_an_existing_data_folder_keeps_its_permissions(home):
    home.mkdir()
    home.chmod(0o750)
    assert mode(server_home()) == 0o750


def test_racing_callers_get_one_secret_key(home):
    with ThreadPoolExecutor(16) as pool:
        keys = set(pool.map(lambda _: secret_key(), range(16)))
    assert keys == {(home / "secret_key").read_text().strip()}


def test_the_secret_key_is_private(home):
    secret_key()
    assert mode(home / "secret_key") == 0o600


def test_a_configured_secret_key_is_used_and_not_stored(home, monkeypatch):
    monkeypatch.setenv("RECOLLECT_SECRET_KEY", "chosen")
    assert secret_key() == "chosen"
    assert not home.exists()


def test_an_emptied_secret_key_is_refused(home):
    (server_home() / "secret_key").write_text("\n")
    with pytest.raises(LaunchError, match="is empty"):
        secret_key()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [("{", "damaged"), ("[]", "damaged"), ("{}", "damaged"), ('{"version": 2}', "newer")],
)
def test_an_unreadable_record_is_refused(tmp_path, content, complaint):
    (tmp_path / "record.json").write_text(content)
    with pytest.raises(LaunchError, match=complaint):
        read_record(tmp_path / "record.json")
