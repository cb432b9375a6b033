"""What the hosts' readers share."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from recollect_client._activity import Activity, Reply
from recollect_client._terminal import counted

IsConnected = Callable[[str], bool]
Row = dict[str, Any]
# The files that were left out, wholly or in part, each with the reason.
Skipped = dict[Path, str]
NOTHING_KNOWN = "It holds nothing that is recognisable as a session."
# What a row of an unknown shape may raise.
ODD_ROW = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class Entry(NamedTuple):
    session_id: str
    folder: str
    branch: str
    # The row's own, which is the same on every reading.
    row_id: str
    at: datetime
    activity: Activity
    # Whether it came in the user's role, whoever wrote it.
    opens_turn: bool = False


def rows_of(path: Path, skipped: Skipped) -> Iterator[Row]:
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


def object_in(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ODD_ROW:
        return {}
    return value if isinstance(value, dict) else {}


def moment_of(stamp: str) -> datetime:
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
