"""The plugin starts the data folder's own server: real hooks, and the real launcher."""

import json
import shutil
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from config.launcher.processes import wait_until
from config.launcher.state import running_launcher
from recollect_client.client import Client
from tests.plugin.browser import Browser, connect
from tests.plugin.machine import eventually
from tests.plugin.session import Session
from tests.support.server import PATIENCE_SECONDS, RunningServer, free_port


@pytest.fixture
def local(machine):
    """A server in the machine's own data folder."""
    variables = {"RECOLLECT_QUIET_SECONDS": "0", "CLOUD_SECRET": "not Recollect's"}
    with RunningServer(machine.client_folder.parent, env=variables) as server:
        yield server
        machine.close()


def settle(machine):
    assert wait_until(lambda: not machine.uploaders(), PATIENCE_SECONDS)


def stays_down(machine, local, session):
    answer = machine.hook(session.prompt("Is anyone there?"))
    settle(machine)
    return "starting" not in answer.get("systemMessage", "") and not running_launcher(local.home)


def test_hooks_tools_and_commands_bring_the_server_back_as_it_last_ran(machine, local):
    clone = machine.repository()
    brain = Client(local.url, "shop", local.issue_token("owner", "shop"))
    code, output = connect(
        machine, clone, Browser(local.url, "owner", local.owner_password), "shop"
    )
    assert code == 0, output
    record = local.home / "autostart.json"
    assert stat.S_IMODE(record.stat().st_mode) == 0o600
    assert local.owner_password not in record.read_text()
    assert "CLOUD_SECRET" not in record.read_text()
    assert "--no-autostart" in local.run("stop").stdout
    # The agent's environment is that of its project. Its token has lapsed, as after a night.
    machine.env |= {"DATABASE_URL": "mysql:///shop", "RECOLLECT_PORT": str(free_port())}
    shutil.rmtree(machine.client_folder / "tokens")
    sessions = [Session(clone) for _ in range(4)]

    notice = machine.hook(sessions[0].prompt("Remember: invoices round half-even"))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(machine.hook, [each.stop() for each in sessions]))
    later = machine.hook(sessions[1].prompt("Go on"))
    settle(machine)

    assert "is starting" in notice["systemMessage"]
    assert not any("systemMessage" in answer for answer in [*answers, later])
    assert machine.queued() == []
    assert "half-even" in eventually(lambda: brain.call("memory.list")["items"])[0]["text"]
    settings = psutil.Process(running_launcher(local.home).pid).environ()
    assert (settings["RECOLLECT_EMBEDDING_MODEL"], settings.get("DATABASE_URL")) == ("off", None)
    assert "autostart" not in (machine.client_folder / "client.log").read_text()

    local.run("stop")
    call = {"name": "memory.recall", "arguments": {"query": "How do invoices round?"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    with machine.running("mcp", cwd=clone) as bridge:
        print(json.dumps(request), file=bridge.stdin, flush=True)
        assert "half-even" in bridge.stdout.readline()

    local.run("stop")
    assert "half-even" in machine.recollect("recall", "invoices round", cwd=clone).stdout

    local.run("stop", "--no-autostart")
    assert stays_down(machine, local, sessions[0])


def test_no_other_server_is_started_and_a_failed_start_is_not_repeated(machine, local, tmp_path):
    session = Session(machine.repository())
    record, log = local.home / "autostart.json", machine.client_folder / "client.log"
    local.stop()

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        machine.configure(f"http://127.0.0.1:{reserved.getsockname()[1]}", "shop", "a-token")
        assert stays_down(machine, local, session)

    machine.configure(local.url, "shop", "a-token")
    machine.env["RECOLLECT_AUTOSTART"] = "off"
    assert stays_down(machine, local, session)
    del machine.env["RECOLLECT_AUTOSTART"]

    record.chmod(0o666)
    assert stays_down(machine, local, session)
    record.chmod(0o600)

    (copy := tmp_path / "copy").mkdir()
    shutil.copy(record, copy)
    machine.env["RECOLLECT_HOME"] = str(copy)
    assert "Cannot reach" in machine.hook(session.start())["systemMessage"]
    machine.env["RECOLLECT_HOME"] = str(local.home)
    assert "autostart" not in log.read_text()

    key = (local.home / "secret_key").read_text()
    (local.home / "secret_key").write_text("")
    for _ in range(3):
        assert stays_down(machine, local, session)

    assert log.read_text().count("The server did not start") == 1
    assert "secret_key is empty" in machine.recollect("doctor", cwd=session.folder).stdout

    (local.home / "secret_key").write_text(key)
    local.env["RECOLLECT_AUTOSTART"] = "off"
    local.start()
    assert not record.exists()
