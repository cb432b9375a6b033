"""The list of hosts. A host's modules are imported only when they are needed."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Literal, NamedTuple, Protocol

from recollect_client._shared.events import Answer, HostEvent

NAMES = ("claude-code", "codex", "opencode", "gemini", "copilot", "qwen", "cursor")
# The shell that runs a hook puts the id of its own parent here.
HOST_PROCESS_VARIABLE = "HOOK_HOST_PID"

Part = Literal["hooks", "installer", "transcripts", "memory_files", "headless"]
# One JSON object, or several on a line each.
Output = dict[str, Any] | list[dict[str, Any]]


class Host(NamedTuple):
    name: str
    title: str
    program: str
    # The variable in which it gives hooks and MCP servers the folder where the session began.
    project_variable: str = ""
    # The key in an MCP call's `_meta` that holds the id which the call has in the transcript.
    call_id_key: str = ""
    # Its own name for AGENTS.md.
    instructions_file: str = ""
    # The instruction files that it reads by itself, in a repository's root and its packages.
    loaded_files: tuple[str, ...] = ("AGENTS.md",)

    def load(self, part: Part) -> ModuleType:
        return import_module(f"{_package_of(self.name)}.{part}")

    def has(self, part: Part) -> bool:
        return find_spec(f"{_package_of(self.name)}.{part}") is not None

    def is_on_path(self) -> bool:
        import shutil  # Slow to import, and no hook calls this.

        return shutil.which(self.program) is not None


class Adapter(Protocol):
    """A host's `hooks` module."""

    def parse_event(self, payload: dict[str, Any]) -> HostEvent | None:
        """Translate a payload, or return None for one that is of no interest."""

    def format_answer(self, payload: dict[str, Any], answer: Answer) -> Output:
        """Return what the hook prints for the host."""

    def skills_folder(self, project_folder: str) -> str:
        """Return where the team's skills go, for a session that began in this folder."""

    def other_skills_folders(self, project_folder: str) -> list[str]:
        """Return where else the host finds skills, which one of the team's must not hide."""


def all_hosts(having: Part = "hooks") -> dict[str, Host]:
    """Return the hosts that have the given module, by name."""
    return {host.name: host for host in map(host_named, NAMES) if host.has(having)}


def host_named(name: str) -> Host:
    host: Host = import_module(_package_of(name)).HOST
    return host


def adapter_for(host: str) -> Adapter | None:
    return import_module(f"{_package_of(host)}.hooks") if host in NAMES else None


def _package_of(name: str) -> str:
    return f"{__package__}.{name.replace('-', '_')}"
