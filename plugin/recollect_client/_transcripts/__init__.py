"""The hosts' records of earlier sessions, read into the event model that hooks use."""

from collections.abc import Callable, Iterator

from recollect_client._transcripts import claude_code, codex, opencode
from recollect_client._transcripts.entries import Entry, IsConnected, Skipped

Reader = Callable[[IsConnected, Skipped], Iterator[list[Entry]]]

# Each yields one transcript at a time, oldest entry first.
READERS: dict[str, Reader] = {
    "claude-code": claude_code.read_all,
    "codex": codex.read_all,
    "opencode": opencode.read_all,
}
