"""One adapter per agent host, between its hook payloads and the event model in `_activity`."""

import sys

from recollect_client._activity import Answer, HostEvent
from recollect_client._typing import Any, Protocol

_MODULES = {"claude-code": "claude_code", "codex": "codex", "opencode": "opencode"}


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
    __import__(name := f"{__name__}.{_MODULES[host]}")
    return sys.modules[name]
