"""One adapter per agent host, between its hook payloads and the event model in `_activity`."""

from recollect_client._activity import Answer, HostEvent
from recollect_client._hosts import claude_code
from recollect_client._typing import Any, Protocol


class Adapter(Protocol):
    def parse_event(self, payload: dict[str, Any]) -> HostEvent | None:
        """Translate a payload, or return None for one that is of no interest."""

    def format_answer(self, payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
        """Return what the hook prints for the host."""


ADAPTERS: dict[str, Adapter] = {"claude-code": claude_code}
