import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from recollect_client._activity import Activity, Prompt, Reply
from recollect_client._terminal import warn

IsConnected = Callable[[str], bool]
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


def rows_of(path: Path) -> Iterator[dict[str, Any]]:
    """The objects of a JSON Lines file. A broken line, such as a cut-off last one, is skipped."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            yield from filter(None, map(object_in, file))
    except OSError as error:
        warn(f"Skipped {path}: {error.strerror}.")


def object_in(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ODD_ROW:
        return {}
    return value if isinstance(value, dict) else {}


def moment_of(stamp: str) -> datetime:
    moment = datetime.fromisoformat(stamp)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def with_last_replies(entries: list[Entry]) -> list[Entry]:
    """In order of time. As with hooks, only the message that ends a turn is the reply."""
    entries = sorted(entries, key=lambda entry: entry.at)
    return [
        entry
        for entry, following in zip(entries, [*entries[1:], None], strict=False)
        if not isinstance(entry.activity, Reply)
        or following is None
        or isinstance(following.activity, Prompt)
    ]
