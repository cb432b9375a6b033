"""What the readers of the hosts' earlier sessions and memory files share."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from recollect_client._hosts.payloads import object_in
from recollect_client._hosts.registry import Host
from recollect_client._local.workspace import Workspace
from recollect_client._shared.events import Activity, Reply
from recollect_client._shared.terminal import counted

IsConnected = Callable[[str], bool]
Row = dict[str, Any]
# The files that were left out, wholly or in part, each with the reason.
Skipped = dict[Path, str]
NOT_A_SESSION = "It holds nothing that is recognisable as a session."
# What a row of an unknown shape may raise.
ROW_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class Entry(NamedTuple):
    """One activity of an earlier session."""

    session_id: str
    folder: str
    branch: str
    # The row's own, which is the same on every reading.
    row_id: str
    at: datetime
    activity: Activity
    # Whether it came in the user's role, whoever wrote it.
    opens_turn: bool = False


class Memory(NamedTuple):
    """One of the notes that a host keeps for itself."""

    host: Host
    # The host's own name for the project.
    project: str
    workspace: Workspace
    repository: str
    path: Path
    # Which part of its file it is. That stays the same when its text is edited.
    part: str
    kind: str
    text: str
    applies_when: str
    modified_at: datetime


# It yields one transcript at a time, oldest entry first.
TranscriptReader = Callable[[IsConnected, Skipped], Iterator[list[Entry]]]
MemoryReader = Callable[[Skipped], Iterator[Memory]]


def read_rows(path: Path, skipped: Skipped) -> Iterator[Row]:
    """Yield the objects of a JSON Lines file, and note in `skipped` what cannot be read."""
    broken, has_rows = 0, False
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            for line in file:
                if row := object_in(line):
                    has_rows = True
                    yield row
                # A last line without its end may still be being written.
                elif line.strip() and line.endswith("\n"):
                    broken += 1
    except OSError as error:
        skipped[path] = f"It cannot be read: {error.strerror}."
    else:
        if broken and has_rows:
            skipped[path] = f"{counted(broken, 'line')} of it cannot be read. The rest was."


def parse_time(stamp: str) -> datetime:
    moment = datetime.fromisoformat(stamp)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def in_order(entries: list[Entry]) -> list[Entry]:
    """Sort by time, and mark each reply that does not end its turn as interim."""
    entries = sorted(entries, key=lambda entry: entry.at)
    return [
        entry._replace(activity=entry.activity._replace(interim=True))
        if isinstance(entry.activity, Reply) and following and not following.opens_turn
        else entry
        for entry, following in zip(entries, [*entries[1:], None], strict=False)
    ]
