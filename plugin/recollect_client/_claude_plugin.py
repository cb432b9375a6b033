"""Render the Claude Code plugin for this installation, and install it through `claude`."""

import json
import os
import shlex
import shutil
import subprocess
from importlib import resources

from recollect_client import __version__
from recollect_client._background import own_command
from recollect_client._errors import RecollectError
from recollect_client._files import client_path, write_private
from recollect_client._hosts.claude_code import HOOK_EVENTS
from recollect_client.home import data_home

_MARKETPLACE = "recollect-local"
_PLUGIN = "recollect"
_SKILL = "skills/memory/SKILL.md"
# Only a backstop: a hook keeps a shorter deadline of its own.
_HOOK_TIMEOUT_SECONDS = 10
_CLAUDE_SECONDS = 120


def install_claude_plugin() -> str:
    """Install or refresh the plugin, and return what to tell the user."""
    marketplace = render_marketplace()
    steps = [
        ["plugin", "marketplace", "add", marketplace],
        ["plugin", "install", f"{_PLUGIN}@{_MARKETPLACE}"],
    ]
    by_hand = "".join(f"\n    {shlex.join(['claude', *step])}" for step in steps)
    if not (claude := shutil.which("claude")):
        return f"`claude` is not on PATH. Once Claude Code is installed, add the plugin:{by_hand}"
    for step in steps:
        if problem := _run([claude, *step]):
            raise RecollectError(
                "plugin",
                f"The folder is connected, but Claude Code did not take the plugin: {problem}\n"
                f"Once that is fixed, run:{by_hand}",
            )
    return "Installed the Claude Code plugin. It takes effect in new sessions."


def render_marketplace() -> str:
    """Write the marketplace, which Claude Code goes on reading in place, and return its folder."""
    description = "Recalls what your team's agents have learned, and learns from this session."
    owner = {"name": "Recollect"}
    manifests = {
        ".claude-plugin/marketplace.json": {
            "name": _MARKETPLACE,
            "description": "Written by `recollect connect` for this machine.",
            "owner": owner,
            "plugins": [{"name": _PLUGIN, "source": f"./{_PLUGIN}", "description": description}],
        },
        f"{_PLUGIN}/.claude-plugin/plugin.json": {
            "name": _PLUGIN,
            "version": __version__,
            "description": description,
            "author": owner,
        },
        f"{_PLUGIN}/hooks/hooks.json": {"hooks": _hooks()},
        f"{_PLUGIN}/.mcp.json": {"mcpServers": {"brain": _mcp_server()}},
    }
    files = {name: json.dumps(manifest, indent=2) for name, manifest in manifests.items()}
    skill = resources.files("recollect_client").joinpath(f"_plugin_files/{_SKILL}")
    files[f"{_PLUGIN}/{_SKILL}"] = skill.read_text(encoding="utf-8")
    folder = client_path("marketplace")
    for name, text in files.items():
        write_private(os.path.join(folder, name), text)
    return folder


def _hooks() -> dict[str, object]:
    # -S: a hook needs no installed package, and so none of their start-up code.
    command = shlex.join([*own_command("-S"), "hook", "claude-code"])
    # Once the client is uninstalled Python exits 2, which would block every prompt.
    command = f"RECOLLECT_HOME={shlex.quote(data_home())} {command} || true"
    handler = {"type": "command", "command": command, "timeout": _HOOK_TIMEOUT_SECONDS}
    return {event: [{"hooks": [handler]}] for event in HOOK_EVENTS}


def _mcp_server() -> dict[str, object]:
    program, *arguments = own_command()
    return {"command": program, "args": [*arguments, "mcp"], "env": {"RECOLLECT_HOME": data_home()}}


def _run(command: list[str]) -> str | None:
    """Return what went wrong, if anything."""
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_CLAUDE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if result.returncode == 0:
        return None
    return (result.stderr or result.stdout).strip() or f"exit code {result.returncode}"
