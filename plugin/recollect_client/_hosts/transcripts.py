"""Read the end of a live session's transcript, for what no hook reports.

That is the agent's remarks and plans, and what the user typed into a permission dialog.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, runtime_checkable

from recollect_client._hosts.payloads import object_in, text_of
from recollect_client._hosts.registry import adapter_for
from recollect_client._shared.events import Activity

_LONGEST_TAIL = 8 * 1024 * 1024
_LAST_ROWS_BYTES = 1024 * 1024


@runtime_checkable
class TailParser(Protocol):
    """A `hooks` module that can read its host's transcript."""

    # Only a line with one of these is parsed. Most are tools' results and copies of requests.
    ROW_MARKERS: tuple[bytes, ...]

    def row_activities(self, row: dict[str, Any]) -> list[Activity]: ...


class TailRow(NamedTuple):
    line: bytes
    # Each is empty where the row does not give it.
    folder: str
    at: str
    activities: list[Activity]


def read_tail(host: str, transcript: str, offset: int) -> tuple[list[TailRow], int]:
    """Return what was said from `offset` on, and the offset after the last whole line."""
    size, parser = size_of(transcript), adapter_for(host)
    if size <= offset or not isinstance(parser, TailParser):
        return [], size
    start, data = max(offset, size - _LONGEST_TAIL), b""
    with suppress(OSError), open(transcript, "rb") as file:
        file.seek(start)
        data = file.read(size - start)
    *lines, unfinished = data.split(b"\n")
    found = []
    for line in lines:
        row = object_in(line) if any(marker in line for marker in parser.ROW_MARKERS) else {}
        if row and (activities := parser.row_activities(row)):
            found.append(TailRow(line, text_of(row, "cwd"), text_of(row, "timestamp"), activities))
    return found, start + len(data) - len(unfinished)


def last_rows(transcript: str) -> Iterator[dict[str, Any]]:
    """Return the rows near a transcript's end, the latest first."""
    data = b""
    with suppress(OSError), open(transcript, "rb") as file:
        file.seek(max(0, size_of(transcript) - _LAST_ROWS_BYTES))
        data = file.read()
    return filter(None, map(object_in, reversed(data.split(b"\n"))))


def size_of(transcript: str) -> int:
    try:
        return os.path.getsize(transcript)
    except OSError:
        return 0
