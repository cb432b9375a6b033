"""One adapter per agent host, between its hook payloads and the event model in `_activity`.

The one plugin package, and how each host takes it in and lets it go.

The hosts' records of earlier sessions, read into the event model that hooks use.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from recollect_client._hosts.claude_code import transcripts as claude_code
from recollect_client._hosts.claude_code.installer import ClaudeCode
from recollect_client._hosts.codex import transcripts as codex
from recollect_client._hosts.codex.installer import Codex
from recollect_client._hosts.installer import Installer
from recollect_client._hosts.opencode import transcripts as opencode
from recollect_client._hosts.opencode.installer import OpenCode
from recollect_client._hosts.transcripts import Entry, IsConnected, Skipped
from recollect_client._shared.events import Answer, HostEvent

_MODULES = {"claude-code": "claude_code", "codex": "codex", "opencode": "opencode"}

INSTALLERS: dict[str, Installer] = {each.host: each for each in (ClaudeCode(), Codex(), OpenCode())}

Reader = Callable[[IsConnected, Skipped], Iterator[list[Entry]]]

# Each yields one transcript at a time, oldest entry first.
READERS: dict[str, Reader] = {
    "claude-code": claude_code.read_all,
    "codex": codex.read_all,
    "opencode": opencode.read_all,
}


class Adapter(Protocol):
    def parse_event(self, payload: dict[str, Any]) -> HostEvent | None:
        """Translate a payload, or return None for one that is of no interest."""

    def format_answer(self, payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
        """Return what the hook prints for the host."""

    def skills_folder(self, project_folder: str) -> str:
        """Where the team's skills go, for a session that began in this folder."""

    def other_skills_folders(self, project_folder: str) -> list[str]:
        """Where the host also finds skills, which one of the team's must not hide."""


def adapter_for(host: str) -> Adapter | None:
    if host not in _MODULES:
        return None
    __import__(name := f"{__package__}.{_MODULES[host]}.hooks")
    return sys.modules[name]
