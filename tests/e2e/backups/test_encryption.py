import fcntl
import zipfile

import pytest
from django.conf import settings

from config.env import BACKUP_PASSPHRASE
from config.installation.keys import check_secret_key
from config.launcher.errors import LaunchError
from tests.e2e.backups.test_restoring import rewritten, run

TEXT = "The kestrel queue drains at noon."


@pytest.fixture
def encrypted(manager, tmp_path, monkeypatch):
    check_secret_key()
    manager.api("memory.contribute", text=TEXT)
    monkeypatch.setenv(BACKUP_PASSPHRASE, "a long crème passphrase")
    run("backup", "--encrypt", tmp_path / "one.backup")
    return tmp_path / "one.backup"


def test_it_shows_neither_data_nor_key_and_restores_whole(manager, encrypted):
    with zipfile.ZipFile(encrypted) as archive:
        held = b"".join(map(archive.read, archive.namelist())).decode()
    assert [secret for secret in ("kestrel", settings.SECRET_KEY) if secret in held] == []
    manager.api("memory.contribute", text="Later words about noon.")
    run("restore", encrypted, "--yes")
    assert manager.api.recalled("noon") == [TEXT]


def test_each_refusal_names_its_cause(encrypted, monkeypatch):
    cut_short = rewritten(encrypted, "tables/memory_claim.tsv", lambda old: b"")
    with pytest.raises(LaunchError, match="damaged"):
        run("restore", cut_short, "--yes")
    monkeypatch.setenv(BACKUP_PASSPHRASE, "short")
    with pytest.raises(LaunchError, match="passphrase does not open"):
        run("restore", encrypted, "--yes")
    with pytest.raises(LaunchError, match="at least 12"):
        run("backup", encrypted)
    monkeypatch.delenv(BACKUP_PASSPHRASE)
    with pytest.raises(LaunchError, match=f"Set {BACKUP_PASSPHRASE}"):
        run("restore", encrypted, "--yes")


def test_a_killed_backups_draft_is_cleared_and_a_running_ones_is_not(manager, tmp_path):
    check_secret_key()
    killed, running = (tmp_path / f".recollect-draft-{name}" for name in ("killed", "running"))
    killed.touch()
    with running.open("wb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        run("backup", tmp_path / "one.backup")
    assert (killed.exists(), running.exists()) == (False, True)
