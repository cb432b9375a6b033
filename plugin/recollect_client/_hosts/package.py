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
)
# Only a backstop: a hook keeps a shorter deadline of its own.
_HOOK_SECONDS = 10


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
    variables = f"RECOLLECT_HOME={shlex.quote(data_home())} {HOST_PROCESS_VARIABLE}=$PPID"
    # Once the client is uninstalled Python exits 2, which would block every prompt.
    command = f"{variables} {shlex.join(hook_command(host))} || true"
    return {"type": "command", "command": command, "timeout": _HOOK_SECONDS}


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
