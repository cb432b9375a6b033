"""The parts from which each installer builds its host's files in the plugin package.

One folder serves every host. Its files hold the paths of this installation.
"""

import os
import shlex
import shutil
import sys
from importlib import resources
from typing import Any

from recollect_client import __version__
from recollect_client._hosts.registry import HOST_PROCESS_VARIABLE
from recollect_client._local.background import own_command
from recollect_client._shared.files import client_path, data_home

MARKETPLACE = "recollect-local"
PLUGIN = "recollect"
SELECTOR = f"{PLUGIN}@{MARKETPLACE}"
DESCRIPTION = "Recalls what your team's agents have learned, and learns from this session."
MANIFEST = {"name": PLUGIN, "version": __version__, "description": DESCRIPTION}

# The hooks whose answer may add to the agent's context.
CONTEXT_EVENTS = ("SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUse")
# These run without a host's permission prompt, and none acts outside the Brain's memory.
# Each is named in full, since a wildcard could come to cover `mcp.call`.
UNPROMPTED_TOOLS = (
    *("memory.recall", "memory.inspect", "memory.list", "memory.history", "memory.predicates"),
    *("memory.graph_explore", "memory.graph_path"),
    *("memory.contribute", "memory.handover", "memory.forget", "memory.feedback"),
    *("source.inspect", "workspace.list"),
    *("page.list", "page.inspect"),
)
# Only a backstop: a hook keeps a shorter deadline of its own.
HOOK_SECONDS = 10


def marketplace_folder() -> str:
    return client_path("marketplace")


def plugin_folder() -> str:
    return os.path.join(marketplace_folder(), PLUGIN)


def plugin_path(name: str) -> str:
    return os.path.normpath(os.path.join(plugin_folder(), name))


def hook_command(host: str) -> list[str]:
    # -S: a hook needs no installed package, and so none of their start-up code.
    return [*own_command("-S"), "hook", host]


def hook_handler(host: str) -> dict[str, Any]:
    """Return the entry that runs the hook through a POSIX shell."""
    return {"type": "command", "command": posix_hook_line(host), "timeout": HOOK_SECONDS}


def posix_hook_line(host: str) -> str:
    variables = f"RECOLLECT_HOME={shlex.quote(data_home())} {HOST_PROCESS_VARIABLE}=$PPID"
    # Once the client is uninstalled Python exits 2, which would block every prompt.
    return f"{variables} {shlex.join(hook_command(host))} || true"


def powershell_hook_line(host: str) -> str:
    words = (word.replace("'", "''") for word in (data_home(), *hook_command(host)))
    home, *command = (f"'{word}'" for word in words)
    return f"$env:RECOLLECT_HOME = {home}; & {' '.join(command)}; exit 0"


def native_hook_line(host: str) -> str:
    """Return the command for a host that runs hooks in PowerShell on Windows."""
    return powershell_hook_line(host) if sys.platform == "win32" else posix_hook_line(host)


def hooks_manifest(handlers: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return a `hooks.json` with one handler for each event."""
    return {"hooks": {event: [{"hooks": [handler]}] for event, handler in handlers.items()}}


def mcp_server() -> dict[str, Any]:
    """Return the entry that starts `recollect mcp`."""
    program, *arguments = own_command()
    return {"command": program, "args": [*arguments, "mcp"], "env": {"RECOLLECT_HOME": data_home()}}


def unprompted_tools(prefix: str) -> list[str]:
    """Return the names of `UNPROMPTED_TOOLS` in a host that writes each dot as an underscore."""
    return [prefix + tool.replace(".", "_") for tool in UNPROMPTED_TOOLS]


def own_skills() -> dict[str, str]:
    """Return the SKILL.md of each of the plugin's own skills, by name."""
    # This client's folder need not be on the PATH of an agent's shell.
    script = shutil.which("recollect", path=os.path.dirname(sys.executable))
    command = shlex.join([script] if script else [sys.executable, "-m", "recollect_client"])
    return {
        skill.name: skill.joinpath("SKILL.md").read_text("utf-8").replace("{{recollect}}", command)
        for skill in resources.files(__package__).joinpath("skills").iterdir()
    }


def prefixed_skills() -> dict[str, str]:
    """Return `own_skills`, renamed for a host that has one namespace for all skills."""
    skills = {}
    for name, text in own_skills().items():
        prefixed = f"{PLUGIN}-{name.removeprefix(f'{PLUGIN}-')}"
        skills[prefixed] = text.replace(f"name: {name}\n", f"name: {prefixed}\n", 1)
    return skills
