"""Start-up against databases that really are older, and newer, than the code."""

import subprocess
import zipfile

import psycopg
import pytest

from config.launcher.cluster import DATABASE, USER
from config.launcher.postgres import embedded_cluster, embedded_database
from tests.support.server import PATIENCE_SECONDS, RECOLLECT, RunningServer

MIGRATE = ("manage", "shell", "-c", "from config.launcher.migrating import migrate; migrate()")


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """A stopped installation with one user, whose database lacks most migrations."""
    server = RunningServer(tmp_path_factory.mktemp("older") / "home")
    server.home.mkdir()
    home = server.home.resolve()
    try:
        with embedded_database(home):
            server.manage("migrate", "brains", "0002")
            host = str(embedded_cluster(home).socket_folder)
            with psycopg.connect(
                host=host, user=USER, dbname=DATABASE, autocommit=True
            ) as database:
                database.execute(
                    "INSERT INTO brains_brain (slug, name, description, share_sessions, "
                    "created_at) VALUES ('shop', 'The old shop', '', false, now())"
                )
                yield server, database
    finally:
        server.close()


def test_an_older_database_is_backed_up_and_migrated_once_and_a_newer_one_is_refused(older):
    server, database = older
    folder = server.home / "backups"

    def migrations():
        return database.execute("SELECT app, name FROM django_migrations").fetchall()

    assert not folder.exists(), "An empty database needs no backup."
    before = migrations()
    folder.write_text("A file is in the way.")
    refused = server.run(*MIGRATE)
    assert "not upgraded, because backing it up failed" in refused.stderr
    assert (refused.returncode, migrations()) == (1, before)

    folder.unlink()
    folder.mkdir()
    earlier = [f"before-upgrade-200{year}0101T000000Z.backup" for year in range(3)]
    for name in (*earlier, "mine.backup"):
        (folder / name).touch()
    starts = [
        subprocess.Popen([RECOLLECT, *MIGRATE], env=server.env, stderr=subprocess.PIPE, text=True)
        for _ in range(2)
    ]
    said = "".join(start.communicate(timeout=PATIENCE_SECONDS)[1] for start in starts)
    assert [start.returncode for start in starts] == [0, 0], said
    *kept, made, mine = sorted(folder.iterdir())
    assert [path.name for path in (*kept, mine)] == [*earlier[1:], "mine.backup"]
    assert said.count("Backed up") == said.count(made.name) == 1
    assert b"The old shop" in zipfile.ZipFile(made).read("tables/brains_brain.tsv")
    assert len(set(migrations())) == len(migrations()) > len(before)
    assert database.execute("SELECT FROM auth_permission WHERE codename = 'brain_reader'").rowcount

    database.execute("INSERT INTO django_migrations VALUES (9999, 'memory', '9999_later', now())")
    for command in (["up"], ["manage", "migrate"]):
        refused = server.run(*command)
        assert refused.returncode == 1
        assert "newer than this Recollect: it has had the migration memory.9999" in refused.stderr
        assert "Traceback" not in refused.stderr
