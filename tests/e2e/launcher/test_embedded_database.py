import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import psutil
import psycopg
import pytest

from config.launcher.cluster import DATABASE, PORT, USER
from config.launcher.errors import LaunchError
from config.launcher.home import write_record
from config.launcher.postgres import embedded_cluster, embedded_database
from config.launcher.processes import is_alive, signal_and_wait
from tests.support.server import remove_database


def query(home, sql):
    host = str(embedded_cluster(home).socket_folder)
    with psycopg.connect(host=host, port=PORT, user=USER, dbname=DATABASE) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchone()[0] if cursor.description else None


def with_a_note(home):
    with embedded_database(home):
        query(home, "CREATE TABLE notes AS SELECT 'kept' AS text")
    return home


def read_note(home):
    with embedded_database(home):
        return query(home, "SELECT text FROM notes")


@pytest.fixture(scope="module")
def open_folder():
    """A folder that another user can pass through, unlike pytest's own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o711)
        yield Path(name).resolve()


@pytest.fixture(scope="module")
def home(open_folder):
    home = open_folder / ("a long name, with 'spaces' & ü " * 4).strip()
    home.mkdir()
    home.chmod(0o711)
    yield with_a_note(home)
    remove_database(home)


@pytest.fixture(scope="module")
def private_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("private")
    yield with_a_note(home)
    remove_database(home)


@pytest.fixture
def pointing_home(home, tmp_path):
    """A data folder whose database lives elsewhere, as root's does."""
    pointing = tmp_path / "original"
    pointing.mkdir()
    write_record(pointing / "database.json", {"id": "1", "folder": str(home / "postgres")})
    assert read_note(pointing) == "kept"
    return pointing


def test_the_database_lives_in_a_data_folder_that_it_can_reach(home):
    assert embedded_cluster(home).data.is_relative_to(home)


def test_a_private_data_folder_works_and_stays_private(private_home):
    assert read_note(private_home) == "kept"
    assert stat.S_IMODE(private_home.stat().st_mode) == 0o700
    assert stat.S_IMODE(private_home.parent.stat().st_mode) == 0o700


def test_the_only_way_in_is_a_private_socket(home):
    with embedded_database(home):
        assert query(home, "SHOW listen_addresses") == ""
        assert stat.S_IMODE(embedded_cluster(home).socket_folder.stat().st_mode) == 0o700


def test_a_socket_folder_that_others_can_enter_is_refused(home):
    socket_folder = embedded_cluster(home).socket_folder
    socket_folder.mkdir()
    socket_folder.chmod(0o755)
    with pytest.raises(LaunchError, match="not a private folder"):
        read_note(home)


def test_the_last_user_to_leave_stops_the_database(home):
    starter = embedded_database(home)
    postmaster = starter.__enter__()
    with embedded_database(home):
        starter.__exit__(None, None, None)
        assert query(home, "SELECT text FROM notes") == "kept"
    assert not is_alive(postmaster)


def test_a_killed_database_comes_back_with_its_rows(home):
    with embedded_database(home) as postmaster:
        query(home, "CREATE TABLE last_words AS SELECT 'committed' AS text")
        signal_and_wait([postmaster], signal.SIGKILL, seconds=10)
        with embedded_database(home):
            assert query(home, "SELECT text FROM last_words") == "committed"


def test_a_stranger_with_the_old_process_id_is_left_alone(home):
    with psutil.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        (embedded_cluster(home).data / "postmaster.pid").write_text(f"{stranger.pid}\n")
        assert read_note(home) == "kept"
        assert is_alive(stranger)


def test_failed_statements_stay_out_of_the_log(home):
    with embedded_database(home), pytest.raises(psycopg.errors.UndefinedTable):
        query(home, "SELECT 'KESTREL-41' FROM nowhere")
    log = embedded_cluster(home).log.read_text()
    assert "nowhere" in log
    assert "KESTREL-41" not in log


def test_a_data_folder_made_anew_does_not_meet_the_old_database(tmp_path):
    home = tmp_path / "a home"
    home.mkdir(mode=0o700)
    old = embedded_cluster(home)
    shutil.rmtree(home)
    home.mkdir(mode=0o700)
    new = embedded_cluster(home)
    assert new.socket_folder != old.socket_folder
    assert new.folder != old.folder or new.folder.is_relative_to(home)


def test_a_copied_data_folder_does_not_share_the_database(pointing_home):
    copy = shutil.copytree(pointing_home, pointing_home.with_name("copy"))
    with pytest.raises(LaunchError, match="is a copy of"):
        read_note(copy)


def test_a_moved_data_folder_keeps_its_database(pointing_home):
    assert read_note(pointing_home.rename(pointing_home.with_name("moved"))) == "kept"


def test_a_lost_database_is_not_silently_replaced(private_home):
    folder = embedded_cluster(private_home).folder
    aside = folder.rename(folder.with_suffix(".aside"))
    try:
        with pytest.raises(LaunchError, match="database is missing"):
            read_note(private_home)
    finally:
        aside.rename(folder)
