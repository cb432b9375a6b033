"""One first start with a generated password, seen from every side."""

import re
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from tests.support.server import RunningServer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    env = {"RECOLLECT_OWNER_PASSWORD": None, "RECOLLECT_PROCESS": "web"}
    with RunningServer(tmp_path_factory.mktemp("first") / "my data", env=env) as server:
        yield server


@pytest.fixture
def password(server):
    return re.search(r"Password: (\S+)\n", server.output)[1]


def test_it_says_where_to_sign_in(server):
    assert f"{server.url}/accounts/login/" in server.output


def test_the_shown_password_is_the_owners(server, password):
    check = f"print(User.objects.get(username='owner').check_password({password!r}))"
    assert server.manage("shell", "--verbosity=0", "-c", check) == "True\n"


def test_the_shown_password_is_kept_nowhere(server, password):
    files = [path for path in server.home.iterdir() if path.is_file()]
    assert [path.name for path in files if password in path.read_text()] == []


def test_a_second_up_is_refused_and_harms_nothing(server):
    result = server.run("up")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert f"already running at {server.url}" in line
    assert server.health()["status"] == "ok"


def test_a_detached_up_is_content_with_a_server_that_runs(server):
    result = server.run("up", "--detach")
    assert (result.returncode, result.stderr) == (0, "")
    assert f"is running at {server.url}" in result.stdout
    assert "already running" in result.stdout


def test_only_the_web_server_pools_connections(server):
    pooling = {
        role: child.environ().get("RECOLLECT_PROCESS")
        for child in psutil.Process(server.process.pid).children()
        for role in {"web", "worker"} & set(child.cmdline())
    }
    assert pooling == {"web": "web", "worker": "worker"}


def test_query_strings_are_not_logged(server):
    with build_opener(ProxyHandler({})).open(f"{server.url}/healthz?q=KESTREL-41") as response:
        assert response.status == 200
    assert "KESTREL-41" not in server.output
