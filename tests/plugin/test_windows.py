"""What the client writes for Windows. No test runs there."""

import json
import sys
from pathlib import Path

import pytest

from recollect_client._hosts import installer, package
from recollect_client._runner import setup


@pytest.mark.parametrize(
    ("platform", "command", "words"),
    [
        ("win32", r'C:\bin\db.exe "C:\My Data" #1', [r"C:\bin\db.exe", r"C:\My Data", "#1"]),
        ("linux", r"db My\ Data #1", ["db", "My Data", "#1"]),
    ],
)
def test_a_backslash_in_a_runners_command_follows_the_platform(
    monkeypatch, platform, command, words
):
    monkeypatch.setattr(sys, "platform", platform)

    assert setup._words(command) == words


def test_codex_gets_a_hook_command_that_needs_no_posix_shell(monkeypatch, tmp_path):
    monkeypatch.setenv("RECOLLECT_HOME", str(tmp_path / "100% data"))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        installer.write_package()

    folder = Path(package.plugin_folder()) / "hooks"
    events = json.loads((folder / "codex.json").read_text())["hooks"].values()
    commands = {groups[0]["hooks"][0]["commandWindows"] for groups in events}
    assert commands == {f'cmd /d /c call "{folder / "codex.cmd"}"'}
    _, home, hook, end = (folder / "codex.cmd").read_text().splitlines()
    assert home == f'@set "RECOLLECT_HOME={tmp_path}/100%% data"'
    assert hook.endswith('__main__.py" "hook" "codex"')
    assert end == "@exit /b 0"
