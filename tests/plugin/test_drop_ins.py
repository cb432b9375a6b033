"""Installing in the hosts that take plain files, beside settings as people really keep them."""

import json
import shutil
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recollect_client._hosts import jsonc
from recollect_client._hosts.registry import host_named
from recollect_client._shared.errors import RecollectError
from tests.plugin.machine import snapshot

SETTINGS = {
    "qwen": ".qwen/settings.json",
    "copilot": ".copilot/mcp-config.json",
    "cursor": ".cursor/hooks.json",
}
OWN = """\
// Mine, with a "quote" and a } in it
{
  "permissions": {"allow": ["Read"]}, /* kept */
  "mcpServers": {
    "jira": {"url": "https://jira.example/mcp"} // no comma
  },
  "hooks": {"stop": [{"command": "café.sh"},],},
}
"""
FORMS = {
    "comments": OWN.encode(),
    "bom and crlf": OWN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": OWN.encode("utf-16"),
    "latin-1": OWN.encode("latin-1"),
    "one line": b'{"theme":"dark"}',
}
each_host = pytest.mark.parametrize("host", SETTINGS)


@pytest.fixture
def home(monkeypatch, tmp_path):
    for name in ("GEMINI_CLI_HOME", "COPILOT_HOME", "QWEN_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RECOLLECT_HOME", str(tmp_path / "it's data"))
    return tmp_path / "home"


def installer_of(name):
    host = host_named(name)
    return host.load("installer").Installer(host)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


@each_host
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("is_edited", [False, True])
def test_the_users_settings_come_back_byte_for_byte(home, host, form, is_edited):
    path, installer = write(home / SETTINGS[host], FORMS[form]), installer_of(host)
    edit = "// Later\n".encode("utf-16-le" if form == "utf-16" else "utf-8") * is_edited

    installer.install()
    once = path.read_bytes()
    installer.install()
    twice, problem = path.read_bytes(), installer.problem()
    path.write_bytes(twice + edit)
    installer.uninstall()

    assert (once, problem) == (twice, "")
    assert once != FORMS[form]
    assert snapshot(home) == {path.parent: None, path: FORMS[form] + edit}


@pytest.mark.parametrize("host", ["gemini", *SETTINGS])
def test_a_host_without_settings_gets_valid_files_and_loses_them_all(home, host):
    installer = installer_of(host)

    installer.install()
    parsers = {".json": json.loads, ".toml": tomllib.loads}
    parsed = [parsers[p.suffix](p.read_text()) for p in home.rglob("*") if p.suffix in parsers]
    state = (installer.is_installed(), installer.problem())
    installer.uninstall()

    assert parsed
    assert state == (True, "")
    assert (list(snapshot(home)), installer.is_installed()) == ([installer.home()], False)


@each_host
@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{\n"a": 1\n"b": 2}', "not valid JSON .*line 3"),
        ('{"a": /* never closed', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "must have an object at its top"),
        ('{"permissions": 1, "mcpServers": null, "hooks": []}', "must have an object at"),
    ],
    ids=["comma", "comment", "depth", "list", "types"],
)
def test_settings_with_an_error_are_named_and_nothing_is_written(home, host, text, complaint):
    path = write(home / SETTINGS[host], text.encode())
    before = snapshot(home)

    with pytest.raises(RecollectError, match=f"{path.name} .*{complaint}"):
        installer_of(host).install()

    assert snapshot(home) == before


def test_a_linked_file_stays_a_link_and_the_users_own_rule_and_server_stay(home):
    rule = "mcp__recollect__memory.recall"
    own = {"permissions": {"allow": [rule]}, "mcpServers": {"recollect": {"url": "https://x"}}}
    dotfile = write(home / "dotfiles/settings.json", json.dumps(own).encode())
    for host in ("qwen", "copilot"):
        (link := home / SETTINGS[host]).parent.mkdir()
        link.symlink_to(dotfile)

        installer_of(host).install()
        during = json.loads(dotfile.read_text())
        dotfile.write_text(dotfile.read_text() + "\n")
        installer_of(host).uninstall()

        assert during["permissions"]["allow"].count(rule) == 1
        assert during["mcpServers"] == own["mcpServers"]
        assert (link.is_symlink(), json.loads(dotfile.read_text())) == (True, own)


def test_an_install_that_fails_halfway_can_be_removed(home):
    installer, path = installer_of("cursor"), write(home / SETTINGS["cursor"], FORMS["one line"])
    path.with_name("mcp.json").symlink_to(home / "unmounted/mcp.json")

    with pytest.raises(FileNotFoundError):
        installer.install()
    assert installer.is_installed()
    installer.uninstall()

    assert path.read_bytes() == FORMS["one line"]


def test_a_moved_client_replaces_its_entries_and_a_lost_record_still_removes_them(
    home, monkeypatch, tmp_path
):
    installer, path = installer_of("cursor"), write(home / SETTINGS["cursor"], FORMS["one line"])
    installer.install()
    monkeypatch.setattr("sys.executable", "/elsewhere/python")

    stale = installer.problem()
    installer.install()
    (handler,) = json.loads(path.read_text())["hooks"]["stop"]
    shutil.rmtree(tmp_path / "it's data")
    installer.uninstall()

    assert "missing or old. Run `recollect connect`" in stale
    assert "/elsewhere/python" in handler["command"]
    assert path.read_bytes() == FORMS["one line"]


@pytest.mark.parametrize(
    ("host", "file", "value", "remedy"),
    [
        ("gemini", "settings.json", {"hooksConfig": {"enabled": False}}, "hooksConfig.enabled"),
        ("copilot", "settings.json", {"disableAllHooks": True}, "Remove disableAllHooks"),
        ("gemini", "settings.json", {"mcp": {"allowed": ["jira"]}}, "to mcp.allowed"),
        ("gemini", "settings.json", {"mcp": {"excluded": ["recollect"]}}, "from mcp.excluded"),
        ("gemini", "settings.json", {"hooksConfig": {"disabled": ["recollect"]}}, "hooks are off"),
        (
            "copilot",
            "mcp-config.json",
            {"mcpServers": {"recollect": {"url": "https://brain.example"}}},
            "is not the plugin's server",
        ),
        ("qwen", "settings.json", {}, "Run `recollect connect`"),
        (
            "qwen",
            "extensions/extension-enablement.json",
            {"recollect": {"overrides": ["!/home/*"]}},
            "qwen extensions enable recollect",
        ),
    ],
)
def test_what_keeps_the_plugin_from_working_is_named(home, host, file, value, remedy):
    (installer := installer_of(host)).install()
    write(installer.home() / file, json.dumps(value).encode())

    assert remedy in installer.problem()


@pytest.mark.parametrize(("variables", "events"), [({"COPILOT_CLI": "1"}, 1), ({}, 0)])
def test_copilots_hooks_do_nothing_when_vs_code_runs_them(
    home, offline, session, monkeypatch, variables, events
):
    monkeypatch.setenv("RECOLLECT_HOME", offline.env["RECOLLECT_HOME"])
    installer_of("copilot").install()
    hooks = json.loads((home / ".copilot/hooks/recollect.json").read_text())["hooks"]

    subprocess.run(
        ["bash", "-c", hooks["UserPromptSubmit"][0]["bash"]],
        input=json.dumps(session.prompt("Hello")).encode(),
        env=offline.env | variables,
        capture_output=True,
        check=True,
    )

    assert len(offline.queued()) == events


def test_cursor_is_found_by_its_folder_and_connected_by_the_commands(online, clone):
    (online.home / ".cursor").mkdir()

    told, doctor, left = (
        online.recollect(command, cwd=clone).stdout
        for command in ("connect", "doctor", "disconnect")
    )

    assert "Installed the Cursor plugin" in told
    assert "has not been tested in Cursor" in told
    assert "ok    Cursor" in doctor
    assert "Removed the Cursor plugin" in left
    assert list((online.home / ".cursor").iterdir()) == []


@pytest.mark.parametrize(
    ("settings", "left"),
    [
        ('{"a": 1,\n"plugin": [\n  "ours"\n]\n}', '{"a": 1\n}'),
        ('{"plugin": ["ours"], "a": 1}', '{ "a": 1}'),
        ('{"a": 1, // mine\n"plugin": ["ours"]}', '{"a": 1 // mine\n}'),
        ('{"plugin": ["x", // why\n "ours"]}', '{"plugin": ["x" // why\n ]}'),
        ('{"plugin": ["x", "ours", "y"]}', '{"plugin": ["x", "y"]}'),
        ('{"plugin": ["ours" /* why */]}', '{"plugin": [ /* why */]}'),
        ('{"plugin": ["ours"]}', "{}"),
    ],
)
def test_a_list_loses_only_the_plugins_entry(tmp_path, settings, left):
    file = jsonc.SettingsFile(path := write(tmp_path / "settings.json", settings.encode()))

    file.remove(("plugin", jsonc.ITEM), "ours")
    file.save()

    assert path.read_text() == left


values = st.recursive(
    st.none() | st.integers() | st.sampled_from(["//", "/*", '"', "},", "\\", "é"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a/}", max_size=2), inner),
    max_leaves=8,
)


@given(
    own=st.dictionaries(st.text("ab", max_size=2), values), indent=st.sampled_from([None, 2, "\t"])
)
def test_adding_and_removing_changes_nothing_else(tmp_path_factory, own, indent):
    text, keys = json.dumps(own, indent=indent), ("new", "list", jsonc.ITEM)
    path = write(tmp_path_factory.getbasetemp() / "settings.json", text.encode())

    (file := jsonc.SettingsFile(path)).add(keys, {"x": [1]})
    file.save()
    added = json.loads(path.read_text())
    (file := jsonc.SettingsFile(path)).remove(keys, {"x": [1]})
    file.save()

    assert added == own | {"new": {"list": [{"x": [1]}]}}
    assert path.read_text() == text


def test_settings_stay_whole_when_the_disk_is_full(tmp_path):
    (path := tmp_path / "settings.json").write_text(OWN)
    script = (
        "import pathlib, resource, sys\n"
        "from recollect_client._hosts.jsonc import SettingsFile\n"
        "settings = SettingsFile(pathlib.Path(sys.argv[1]))\n"
        "settings.remove(('permissions', 'allow'), ['Read'])\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))\n"
        "settings.save()"
    )

    result = subprocess.run([sys.executable, "-B", "-c", script, path], capture_output=True, env={})

    assert b"File too large" in result.stderr
    assert snapshot(tmp_path) == {path: OWN.encode()}
