"""Backing up and restoring with the real commands, beside real servers."""

import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

from config.launcher.processes import wait_until
from recollect_client.client import Client, RecollectError
from tests.support.postgres import temporary_postgres
from tests.support.server import PATIENCE_SECONDS, RECOLLECT, RunningServer
from tests.support.sessions import HostSession, prompt, reply

PROMPTLY = {"RECOLLECT_QUIET_SECONDS": "0"}
PASSWORD = "p@ss w:rd/%41#?"
SEAL = (
    "from brains.core.crypto import encrypt_secret; from memory.models import Provider; "
    "Provider.objects.create(name='model', sealed_key=encrypt_secret('the provider key'))"
)
UNSEAL = (
    "from brains.core.crypto import decrypt_secret; from memory.models import Provider; "
    "print(decrypt_secret(Provider.objects.get().sealed_key))"
)
HOLDING = "from tests.support.database import tables_holding; print(tables_holding('kestrel'))"


def succeed(server, *arguments):
    result = server.run(*map(str, arguments))
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def last_line(server, script):
    result = server.run("manage", "shell", "-c", script, PYTHONPATH=str(Path(__file__).parents[2]))
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[-1]


def recalled(brain):
    items = brain.call("memory.recall", query="invoices")["items"]
    return sorted(item["text"] for item in items)


def as_ordinary_user(admin, url):
    """The URL of a role that owns the database, is no superuser, and must give its password."""
    admin.execute(f"CREATE EXTENSION vector; CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
    admin.execute("ALTER DATABASE recollect OWNER TO app")
    rules = Path(admin.execute("SHOW hba_file").fetchone()[0])
    rules.write_text(f"local all app scram-sha-256\n{rules.read_text()}")
    admin.execute("SELECT pg_reload_conf()")

    def is_asked_for_it():
        try:
            psycopg.connect(url.replace("postgres@", "app@")).close()
        except psycopg.OperationalError as error:
            return "password" in str(error)

    assert wait_until(is_asked_for_it, PATIENCE_SECONDS)
    return url.replace("postgres@", f"app:{quote(PASSWORD, safe='')}@")


@contextmanager
def recalling_all_along(url, token):
    seen, done = set(), threading.Event()

    def ask():
        brain = Client(url, "shop", token)
        while not done.wait(0.1):
            with suppress(RecollectError):
                seen.update(recalled(brain))

    askers = [threading.Thread(target=ask) for _ in range(3)]
    for asker in askers:
        asker.start()
    try:
        yield seen
    finally:
        done.set()
        for asker in askers:
            asker.join()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A running server, its backup, and a ledger of what was erased after that."""
    folder = tmp_path_factory.mktemp("backups")
    with RunningServer(folder / "home", env=PROMPTLY) as server:
        token = server.issue_token("owner", "shop", role="manager")
        brain = Client(server.url, "shop", token)
        brain.call("source.import", title="Notes", text="Send invoices to Red Kestrel.")
        server.manage("shell", "-c", SEAL)
        backup = Path(succeed(server, "backup").stdout.splitlines()[-1])
        brain.call("memory.erase_text", text="red kestrel")
        succeed(server, "ledger", folder / "ledger.json")
        yield server, token, backup, folder / "ledger.json"


def test_a_running_server_never_serves_erased_text_and_goes_on_after_two_restores(saved):
    server, token, backup, _ = saved
    brain = Client(server.url, "shop", token)
    brain.call("source.import", title="Later", text="Invoices came later.")

    with recalling_all_along(server.url, token) as seen:
        for _ in range(2):
            result = succeed(server, "restore", backup, "--yes")
            assert ("erasures 1" in result.stdout, result.stderr) == (True, "")

    assert "Send invoices to [erased]." in seen
    assert not [text for text in seen if "Kestrel" in text]
    assert last_line(server, HOLDING) == "[]"
    for _ in range(20):  # Through each of the pool's connections.
        assert recalled(brain) == ["Send invoices to [erased]."]
    HostSession(brain.call).post(prompt("Remember: deploys need a tag."), reply())
    assert wait_until(lambda: brain.call("memory.list")["items"], PATIENCE_SECONDS)


def test_a_new_machine_takes_the_key_and_warns_unless_it_has_the_ledger(saved, tmp_path):
    old, token, backup, ledger = saved
    with closing(RunningServer(tmp_path / "home")) as new:
        assert "neither a database" in succeed(new, "restore", backup).stderr
        assert (new.home / "secret_key").read_text() == (old.home / "secret_key").read_text()
        succeed(new, "restore", backup, "--yes", "--ledger", ledger)
        assert not (new.home / "backups").exists()
        new.start()
        assert recalled(Client(new.url, "shop", token)) == ["Send invoices to [erased]."]


def test_an_external_database_with_its_own_key_survives_a_killed_restore(saved, tmp_path):
    _, token, backup, ledger = saved
    with temporary_postgres() as url, psycopg.connect(url, autocommit=True) as admin:
        env = {"DATABASE_URL": as_ordinary_user(admin, url), "RECOLLECT_SECRET_KEY": "k" * 60}
        with RunningServer(tmp_path / "home", env=env) as server:
            present = Client(server.url, "mine", server.issue_token("owner", "mine", role="writer"))
            present.call("source.import", title="Mine", text="Invoices of the present.")
            command = [RECOLLECT, "restore", backup, "--yes", "--ledger", ledger]

            def has_dropped_the_tables():
                query = "SELECT FROM pg_stat_activity WHERE query LIKE 'CREATE %'"
                return admin.execute(query).rowcount

            with subprocess.Popen(command, env=server.env) as restore:
                assert wait_until(has_dropped_the_tables, PATIENCE_SECONDS)
                restore.kill()
            assert recalled(present) == ["Invoices of the present."]

            with closing(psycopg.connect(env["DATABASE_URL"])) as in_the_way:
                in_the_way.execute("SELECT FROM memory_source")
                result = succeed(server, *command[1:])
            assert "another secret key" in result.stdout
            assert "The ledger is from" in result.stderr
            assert recalled(Client(server.url, "shop", token)) == ["Send invoices to [erased]."]
            assert last_line(server, UNSEAL) == "the provider key"
            succeed(server, "backup", tmp_path)
            assert "p@ss" not in result.stdout + result.stderr + server.output
