"""The plugin's files for this installation, whose paths they hold. One folder serves every host.

The tools that run without a host's permission prompt. None acts outside the Brain's memory.

Each is named in full, since a wildcard could come to cover `mcp.call`.
"""

import json
import os
import shlex
import shutil
import sys
from importlib import resources
from typing import Any

from recollect_client import __version__
from recollect_client._hosts.claude_code import hooks
from recollect_client._hosts.codex.hooks import HOOK_EVENTS
from recollect_client._local.background import own_command
from recollect_client._shared.files import client_path, data_home, write_private

MARKETPLACE = "recollect-local"
PLUGIN = "recollect"
SELECTOR = f"{PLUGIN}@{MARKETPLACE}"

_DESCRIPTION = "Recalls what your team's agents have learned, and learns from this session."
# Only a backstop: a hook keeps a shorter deadline of its own.
_HOOK_SECONDS = 10
_CODEX_BATCH_FILE = "hooks/codex.cmd"
# Codex starts an MCP server without any variable that is not listed.
_BRIDGE_VARIABLES = (
    *("RECOLLECT_URL", "RECOLLECT_BRAIN", "RECOLLECT_TOKEN", "RECOLLECT_ENVIRONMENT"),
    "RECOLLECT_AUTOSTART",
    *("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "PYTHON_KEYRING_BACKEND"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "http_proxy", "https_proxy", "no_proxy"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
)

UNPROMPTED_TOOLS = (
    *("memory.recall", "memory.inspect", "memory.list", "memory.history", "memory.predicates"),
    *("memory.graph_explore", "memory.graph_path"),
    *("memory.contribute", "memory.handover", "memory.forget", "memory.feedback"),
    *("source.inspect", "workspace.list"),
)


def marketplace_folder() -> str:
    return client_path("marketplace")


def plugin_folder() -> str:
    return os.path.join(marketplace_folder(), PLUGIN)


def write_package() -> None:
    """Claude Code and OpenCode go on reading it in place."""
    files = _files()
    for path, text in files.items():
        write_private(path, text)
    for folder, _, names in os.walk(marketplace_folder()):
        for path in {os.path.join(folder, name) for name in names} - files.keys():
            os.remove(path)


def package_is_current() -> bool:
    """False once the client has been moved or upgraded."""

    def holds(path: str, text: str) -> bool:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read() == text

    return all(os.path.isfile(path) and holds(path, text) for path, text in _files().items())


def _files() -> dict[str, str]:
    about = {"name": PLUGIN, "version": __version__, "description": _DESCRIPTION}
    owner, source = {"name": "Recollect"}, f"./{PLUGIN}"
    program, *arguments = own_command()
    environment = {"RECOLLECT_HOME": data_home()}
    bridge = {"command": program, "args": [*arguments, "mcp"], "env": environment}
    manifests = {
        "../.claude-plugin/marketplace.json": {
            "name": MARKETPLACE,
            "description": "Written by `recollect connect` for this machine.",
            "owner": owner,
            "plugins": [{"name": PLUGIN, "source": source, "description": _DESCRIPTION}],
        },
        ".claude-plugin/plugin.json": about | {"author": owner},
        "hooks/hooks.json": _hooks("claude-code", hooks.HOOK_EVENTS),
        ".mcp.json": {"mcpServers": {"brain": bridge}},
        "../.agents/plugins/marketplace.json": {
            "name": MARKETPLACE,
            "plugins": [{"name": PLUGIN, "source": {"source": "local", "path": source}}],
        },
        ".codex-plugin/plugin.json": about
        | {"skills": "./skills/", "hooks": "./hooks/codex.json", "mcpServers": "./codex-mcp.json"},
        "hooks/codex.json": _codex_hooks(),
        "codex-mcp.json": {"mcpServers": {PLUGIN: bridge | {"env_vars": _BRIDGE_VARIABLES}}},
        "package.json": about | {"type": "module", "exports": {"./server": "./opencode.js"}},
        "client.json": {
            "hook": [*own_command("-S"), "hook", "opencode"],
            "mcp": [*own_command(), "mcp"],
            "environment": environment,
            "unprompted": host_names(f"{PLUGIN}_"),
        },
    }
    files = {name: json.dumps(manifest, indent=2) for name, manifest in manifests.items()}
    files["opencode.js"] = (
        resources.files(__package__).joinpath("opencode/plugin.js").read_text("utf-8")
    )
    files |= _skills()
    if sys.platform == "win32":
        files[_CODEX_BATCH_FILE] = _codex_batch_file()
    return {os.path.normpath(os.path.join(plugin_folder(), n)): text for n, text in files.items()}


def _hooks(host: str, events: tuple[str, ...]) -> dict[str, Any]:
    # -S: a hook needs no installed package, and so none of their start-up code.
    command = shlex.join([*own_command("-S"), "hook", host])
    # Once the client is uninstalled Python exits 2, which would block every prompt.
    command = f"RECOLLECT_HOME={shlex.quote(data_home())} {command} || true"
    handler = {"type": "command", "command": command, "timeout": _HOOK_SECONDS}
    return {"hooks": {event: [{"hooks": [dict(handler)]}] for event in events}}


def _codex_hooks() -> dict[str, Any]:
    manifest = _hooks("codex", HOOK_EVENTS)
    handlers = {event: groups[0]["hooks"][0] for event, groups in manifest["hooks"].items()}
    # The most that Codex allows.
    handlers["SessionEnd"]["timeout"] = 3
    for event in ("SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUse"):
        # In tokens. The list of skills comes on top of the server's 10,000 bytes.
        handlers[event]["additionalContextLimit"] = 6000
    if sys.platform == "win32":
        # Codex has no POSIX shell there. This form suits both PowerShell and cmd.
        batch_file = os.path.normpath(os.path.join(plugin_folder(), _CODEX_BATCH_FILE))
        for handler in handlers.values():
            handler["commandWindows"] = f'cmd /d /c call "{batch_file}"'
    return manifest


def _codex_batch_file() -> str:
    lines = [
        "chcp 65001 <nul >nul",  # The paths below are UTF-8, and stdin is for the hook.
        f'set "RECOLLECT_HOME={data_home()}"',
        " ".join(f'"{word}"' for word in [*own_command("-S"), "hook", "codex"]),
        "exit /b 0",
    ]
    return "".join(f"@{line}\n" for line in lines).replace("%", "%%")


def _skills() -> dict[str, str]:
    files = {}
    for folder in resources.files(__package__).joinpath("skills").iterdir():
        text = folder.joinpath("SKILL.md").read_text("utf-8").replace("{{recollect}}", _command())
        files[f"skills/{folder.name}/SKILL.md"] = text
        # OpenCode has one namespace for all skills.
        name = f"{PLUGIN}-{folder.name.removeprefix(f'{PLUGIN}-')}"
        renamed = text.replace(f"name: {folder.name}\n", f"name: {name}\n", 1)
        files[f"opencode-skills/{name}/SKILL.md"] = renamed
    return files


def _command() -> str:
    """How an agent's shell runs this client, whose folder need not be on its PATH."""
    script = shutil.which("recollect", path=os.path.dirname(sys.executable))
    return shlex.join([script] if script else [sys.executable, "-m", "recollect_client"])


def host_names(prefix: str) -> list[str]:
    """Return the tools' names in a host that writes each dot as an underscore."""
    return [prefix + tool.replace(".", "_") for tool in UNPROMPTED_TOOLS]
