import json
import stat
import sys
from pathlib import Path
from shutil import copytree

import pytest

import recollect_client
from recollect_client._hosts.installer import write_package
from recollect_client._hosts.package import plugin_folder
from recollect_client.client import Client, RecollectError
from tests.plugin.browser import Browser, connect
from tests.plugin.gateway import Gateway, refuse
from tests.plugin.machine import eventually
from tests.plugin.session import Session, context_of

FILE_KEYCHAIN = """
from pathlib import Path
from keyring.backend import KeyringBackend

class Keychain(KeyringBackend):
    priority = 1
    def set_password(self, service, account, password):
        Path("~/keychain").expanduser().write_text(password)
    def get_password(self, service, account):
        return Path("~/keychain").expanduser().read_text()
"""


def change_hook_token(machine, **fields):
    (path,) = machine.client_folder.glob("tokens/*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def hook_token(machine):
    (path,) = machine.client_folder.glob("tokens/*.json")
    return json.loads(path.read_text())["token"]


def test_connect_says_what_it_did_and_keeps_its_files_private(
    machine, clone, browser, brain, gateway
):
    (clone / "web").mkdir()

    code, output = connect(machine, clone / "web", browser, brain.brain, url=gateway.url)

    assert code == 0
    assert f"Connected {clone} to" in output
    assert "no OS keychain" in output
    assert "Not on PATH: `claude`, `codex`, `opencode`" in output
    assert "rcl_" not in output
    files = [path for path in machine.client_folder.rglob("*") if path.is_file()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    folders = [machine.client_folder, machine.client_folder.parent]
    assert {stat.S_IMODE(path.stat().st_mode) for path in folders} == {0o700}


def test_only_the_connected_repository_and_its_worktrees_are_captured(paired, clone, gateway):
    (clone / "web").mkdir()
    paired.git(clone, "worktree", "add", "../worktree")
    paired.repository("other/shop")
    paired.repository("shop-two")

    for folder in ("shop/web", "worktree", "other/shop", "shop-two", "."):
        paired.hook(Session(paired.home / folder).prompt(folder))
    paired.flush()

    events = [event for body in gateway.bodies("plugin/capture") for event in body["events"]]
    assert [event["text"] for event in events] == ["shop/web", "worktree"]
    assert [body["prompt"] for body in gateway.bodies("plugin/context")] == ["shop/web", "worktree"]


def test_a_keychain_holds_the_credential_where_there_is_one(
    machine, clone, browser, brain, gateway
):
    (settings := machine.home / ".config/python_keyring").mkdir(parents=True)
    (settings / "test_keychain.py").write_text(FILE_KEYCHAIN)
    (settings / "keyringrc.cfg").write_text(
        f"[backend]\ndefault-keyring=test_keychain.Keychain\nkeyring-path={settings}"
    )
    del machine.env["PYTHON_KEYRING_BACKEND"]

    _, output = connect(machine, clone, browser, brain.brain, url=gateway.url)
    change_hook_token(machine, expires_at=0)
    machine.hook(Session(clone).stop())

    assert "is in the OS keychain" in output
    assert (machine.home / "keychain").read_bytes() not in machine.stored_bytes()
    assert machine.queued() == []


def test_connecting_again_ends_the_previous_token(paired, session, browser, brain, gateway):
    (path,) = paired.client_folder.glob("credentials/*.json")
    previous = Client(brain.url, brain.brain, json.loads(path.read_text())["token"])
    previous.call("workspace.list")

    connect(paired, session.folder, browser, brain.brain, url=gateway.url)

    with pytest.raises(RecollectError) as refusal:
        previous.call("workspace.list")
    assert refusal.value.status == 401
    assert "systemMessage" not in paired.hook(session.start())


def test_a_reader_is_told_that_sessions_are_not_captured(machine, session, server, brain, gateway):
    server.manage(
        *("shell", "-c"),
        "from django.contrib.auth.models import User\n"
        "User.objects.create_user('client-reader', password='a password')",
    )
    brain.call("member.grant", user="client-reader", role="reader")
    browser = Browser(server.url, "client-reader", "a password")

    _, output = connect(machine, session.folder, browser, brain.brain, url=gateway.url)

    assert "you only recall" in output
    assert "not captured" in machine.hook(session.start())["systemMessage"]
    for later in (session.prompt("Hello"), session.payload("SessionStart", source="compact")):
        assert "systemMessage" not in machine.hook(later)


def test_a_denied_request_connects_nothing(machine, clone, browser, brain):
    code, output = connect(machine, clone, browser, brain.brain, decision="deny")

    assert code == 1
    assert "denied" in output
    assert not (machine.client_folder / "connections.json").exists()


def test_a_token_past_half_its_life_is_renewed_in_the_background(paired, session):
    old_token = hook_token(paired)
    change_hook_token(paired, renew_at=0)

    assert context_of(paired.hook(session.start()))
    eventually(lambda: hook_token(paired) != old_token)


def test_the_first_hook_after_a_weekend_still_gets_its_context(paired, session, gateway):
    change_hook_token(paired, expires_at=0)

    assert context_of(paired.hook(session.start()))
    assert [request.path.rpartition("/")[2] for request in gateway.requests] == ["renew", "context"]


def test_a_revoked_device_is_told_once_to_connect_again(paired, session, gateway):
    gateway.fault = refuse(401)

    first, second = (paired.hook(session.prompt(text)) for text in ("One", "Two"))

    assert f"Run `recollect connect {gateway.url}` again" in first["systemMessage"]
    assert second == {}
    assert paired.recollect("flush").returncode == 1


def test_a_token_that_a_restore_lost_is_replaced_without_a_notice(paired, session, brain):
    brain.remember("Always tag from main.", kind="constraint", standing=True)
    change_hook_token(paired, token=hook_token(paired)[:-8] + "00000000")

    assert "systemMessage" not in paired.hook(session.start())
    assert "Always tag from main." in json.dumps(paired.hook(session.prompt("Go on")))


def test_a_revoked_device_pairs_again_with_a_bare_connect(paired, clone, browser, brain, session):
    def live_tokens():
        tokens = brain.call("token.list")["items"]
        return [each for each in tokens if each["kind"] == "agent" and not each["revoked_at"]]

    (old,) = live_tokens()
    brain.call("token.revoke", id=old["id"])
    paired.hook(session.prompt("Queued"))
    paired.settle()
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call"})
    for command in (["skills", "list"], ["flush"], ["mcp"]):
        told = paired.recollect(*command, cwd=clone, stdin=call)
        assert (told.stdout + told.stderr).count("`recollect connect") == 1

    with paired.running("connect", "--no-browser", cwd=clone) as process:
        link = next(line.strip() for line in process.stdout if "/pair/" in line)
        browser.decide(link, brain.brain, "approve")
        assert "Connected" in process.stdout.read()
    assert [each["device_id"] for each in live_tokens()] == [old["device_id"]]


@pytest.mark.parametrize("folder", ["~", "/"])
def test_a_folder_that_holds_everything_is_not_connected_by_accident(machine, dead_url, folder):
    result = machine.recollect("connect", dead_url, cwd=folder.replace("~", str(machine.home)))

    assert result.returncode == 1
    assert "would capture every project" in result.stderr


@pytest.mark.parametrize("url", ["recollect.example", "ftp://a", "http://u:p@a", "http://a:port"])
def test_a_malformed_address_is_explained(machine, clone, url):
    result = machine.recollect("connect", url, cwd=clone)

    assert result.returncode == 1
    assert "must look like" in result.stderr


def test_plain_http_to_another_machine_gets_a_warning(machine, clone):
    # The request goes to this proxy, and no further.
    with Gateway() as proxy:
        proxy.fault = refuse(502)
        machine.env["http_proxy"] = proxy.url

        result = machine.recollect("connect", "http://recollect.example", cwd=clone)

    assert "travel unencrypted" in result.stderr
    assert proxy.requests[0].path == "http://recollect.example/api/pairing/start"


@pytest.fixture
def installed(offline, monkeypatch):
    """The client under an awkward path, and the hook command that it renders for itself."""
    folder = offline.home / "it's my\\tools $HOME"
    package = copytree(Path(recollect_client.__file__).parent, folder / "recollect_client")
    (folder / "venv").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(folder / "venv/bin/python"))
    monkeypatch.setattr(
        "recollect_client._local.background.__file__", str(package / "_local/background.py")
    )
    monkeypatch.setenv("RECOLLECT_HOME", offline.env.pop("RECOLLECT_HOME"))
    write_package()
    hooks = json.loads(Path(plugin_folder(), "hooks/hooks.json").read_text())
    return package, hooks["hooks"]["Stop"][0]["hooks"][0]["command"]


def test_the_hook_command_runs_from_any_path_and_in_any_project(offline, session, installed):
    _, command = installed
    (session.folder / "json.py").write_text("raise SystemExit('the project was imported')")
    offline.env["PYTHONPATH"] = str(session.folder)

    result = offline.run("sh", "-c", command, cwd=session.folder, stdin=json.dumps(session.stop()))

    assert result.stderr == ""
    assert len(offline.queued()) == 1


def test_the_hook_command_of_an_uninstalled_client_blocks_no_prompt(offline, installed):
    package, command = installed
    (package / "__main__.py").unlink()

    assert offline.run("sh", "-c", command).returncode == 0
