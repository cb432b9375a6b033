"""Whatever keeps `recollect up` from starting gets one clear line."""

import socket
from contextlib import closing

import psycopg
import pytest

from config.launcher import cluster
from config.launcher.errors import LaunchError
from tests.support.postgres import temporary_postgres
from tests.support.server import RunningServer


@pytest.fixture
def server(tmp_path):
    with closing(RunningServer(tmp_path / "home")) as server:
        yield server


def refusal(result):
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("options", [[], ["--detach"]])
def test_a_busy_port(server, options):
    with socket.create_server(("127.0.0.1", server.port)):
        line = refusal(server.run("up", *options))
    assert f"Port {server.port} on 127.0.0.1 is already in use" in line
    assert "RECOLLECT_PORT" in line


@pytest.mark.parametrize("port", ["http", "0", "65536", "80\n80"])
def test_a_port_that_is_no_port(server, port):
    assert "RECOLLECT_PORT is" in refusal(server.run("up", RECOLLECT_PORT=port))


@pytest.mark.parametrize("command", [["up"], ["stop"], ["manage", "migrate"]])
def test_a_data_folder_that_is_a_file(server, command):
    server.home.write_text("")
    line = refusal(server.run(*command))
    assert f"Cannot use {server.home} as the data folder" in line
    assert "RECOLLECT_HOME" in line


def test_a_data_folder_that_cannot_be_made(server):
    server.home.write_text("")
    line = refusal(server.run("up", RECOLLECT_HOME=str(server.home / "below")))
    assert "as the data folder: Not a directory" in line


def test_a_data_folder_whose_files_cannot_be_opened(server):
    (server.home / "server.lock").mkdir(parents=True)
    assert "server.lock: Is a directory" in refusal(server.run("up"))


@pytest.mark.parametrize(
    "url", ["sqlite:///hunter2", "postgres://me:hunter2/x@127.0.0.1/db", "hunter2"]
)
def test_a_database_url_that_is_malformed(server, url):
    line = refusal(server.run("up", DATABASE_URL=url))
    assert "DATABASE_URL is not a PostgreSQL URL" in line
    assert "hunter2" not in line


def test_a_database_that_does_not_answer(server):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"postgres://me:hunter2@127.0.0.1:{not_listening.getsockname()[1]}/db"
        line = refusal(server.run("up", DATABASE_URL=url))
    assert "Cannot connect to the database" in line
    assert "hunter2" not in line


def test_a_database_without_pgvector(server):
    with temporary_postgres() as url:
        with psycopg.connect(url) as connection:
            connection.execute("CREATE ROLE ordinary LOGIN")
        line = refusal(server.run("up", DATABASE_URL=url.replace("postgres@", "ordinary@")))
    assert "The database lacks pgvector" in line


def test_a_database_whose_pgvector_is_too_old(server):
    with temporary_postgres() as url:
        with psycopg.connect(url) as connection:
            connection.execute("CREATE EXTENSION vector")
            connection.execute("UPDATE pg_extension SET extversion = '0.7.4'")
        line = refusal(server.run("up", DATABASE_URL=url))
    assert "has pgvector 0.7.4, and Recollect needs 0.8 or newer" in line


def test_a_processor_that_cannot_run_pgvector(monkeypatch):
    monkeypatch.setattr(cluster, "_TRY_PGVECTOR", "COPY (SELECT) TO PROGRAM 'kill -ILL $PPID'")
    with pytest.raises(LaunchError, match="processor lacks instructions"), temporary_postgres():
        pass


@pytest.mark.parametrize(
    ("content", "problem"),
    [(None, "cannot be read"), (b"\r\n", "is empty"), ("key".encode("utf-16"), "is not UTF-8")],
)
def test_a_secret_file_that_holds_no_secret(server, tmp_path, content, problem):
    if content:
        (tmp_path / "key").write_bytes(content)
    line = refusal(server.run("web", RECOLLECT_SECRET_KEY_FILE=str(tmp_path / "key")))
    assert "RECOLLECT_SECRET_KEY_FILE names" in line
    assert problem in line


def test_a_secret_that_is_given_twice(server, tmp_path):
    (tmp_path / "password").write_text("another")
    line = refusal(server.run("worker", RECOLLECT_OWNER_PASSWORD_FILE=str(tmp_path / "password")))
    assert "Both RECOLLECT_OWNER_PASSWORD and RECOLLECT_OWNER_PASSWORD_FILE" in line


@pytest.mark.parametrize(
    ("command", "variable", "value"),
    [
        (["web"], "RECOLLECT_LOG_LEVEL", "loud"),
        (["up"], "RECOLLECT_WEB_PROCESSES", "0"),
        (["worker"], "RECOLLECT_JOB_WORKERS", "many"),
        (["manage", "check"], "RECOLLECT_TRUSTED_PROXIES", "10.0.0.0/8, caddy"),
        (["manage", "check"], "RECOLLECT_PUBLIC_URL", "brain.example"),
        (["manage", "check"], "RECOLLECT_PUBLIC_URL", "https://example.com/brain"),
    ],
)
def test_a_setting_that_makes_no_sense(server, command, variable, value):
    assert variable in refusal(server.run(*command, **{variable: value}))


@pytest.mark.parametrize("command", ["backup", "ledger"])
def test_saving_a_data_folder_without_a_database_makes_none(server, command):
    assert "has no database. Set RECOLLECT_HOME and DATABASE_URL" in refusal(server.run(command))
    assert not list(server.home.glob("*"))
