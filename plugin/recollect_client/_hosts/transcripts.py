"""What the hosts' readers share.

What no hook reports, from the end of a live session's transcript.

That is the agent's remarks and plans, and what the user typed into a permission dialog.
"""

import json
import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from recollect_client._hosts.payloads import fields_of, objects, text_of
from recollect_client._shared.authorship import without_surroundings
from recollect_client._shared.errors import Ignoring
from recollect_client._shared.events import Activity, Prompt, Reply
from recollect_client._shared.terminal import counted

IsConnected = Callable[[str], bool]
Row = dict[str, Any]
# The files that were left out, wholly or in part, each with the reason.
Skipped = dict[Path, str]
NOTHING_KNOWN = "It holds nothing that is recognisable as a session."
# What a row of an unknown shape may raise.
ODD_ROW = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)

_LONGEST_TAIL = 8 * 1024 * 1024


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


class Said(NamedTuple):
    line: bytes
    # Each is empty where the row does not give it.
    folder: str
    at: str
    activities: list[Activity]


def size_of(transcript: str) -> int:
    try:
        return os.path.getsize(transcript)
    except OSError:
        return 0


def read_tail(host: str, transcript: str, offset: int) -> tuple[list[Said], int]:
    """Return what was said from `offset` on, and the offset after the last whole line."""
    if (size := size_of(transcript)) <= offset or host not in _READERS:
        return [], size
    start, data = max(offset, size - _LONGEST_TAIL), b""
    with Ignoring(OSError), open(transcript, "rb") as file:
        file.seek(start)
        data = file.read(size - start)
    *lines, unfinished = data.split(b"\n")
    cues, activities_of = _READERS[host]
    found = []
    for line in lines:
        # Most of a transcript is tools' results and copies of requests, which are not parsed.
        if any(cue in line for cue in cues):
            with Ignoring(ValueError, RecursionError):
                if isinstance(row := json.loads(line), dict) and (said := activities_of(row)):
                    found.append(Said(line, text_of(row, "cwd"), text_of(row, "timestamp"), said))
    return found, start + len(data) - len(unfinished)


def _claude_code(row: Row) -> list[Activity]:
    if any(map(row.get, ("isMeta", "isSidechain", "isApiErrorMessage"))):
        return []
    message = fields_of(row, "message")
    blocks = objects(message.get("content"))
    match row:
        # The Stop hook reports the reply that ends a turn.
        case {"type": "assistant"} if message.get("stop_reason") != "end_turn":
            return [Reply(text, interim=True) for text in map(_agents_text, blocks) if text]
        case {"type": "user", "userFeedback": str(feedback)}:
            return [Prompt(feedback)]
        # What the user adds to an approval stands beside the tool's result.
        case {"type": "user", "permissionDecision": {"decision": "accept", "source": str(source)}}:
            texts = [text_of(block, "text") for block in blocks if source.startswith("user")]
            return [Prompt(text) for text in map(without_surroundings, texts) if text]
    return []


def _agents_text(block: Row) -> str:
    if block.get("name") == "ExitPlanMode":
        return text_of(fields_of(block, "input"), "plan")
    return text_of(block, "text")


def _codex(row: Row) -> list[Activity]:
    match row:
        case {"payload": {"type": "item_completed", "item": {"type": "Plan", "text": str(plan)}}}:
            return [Reply(plan, interim=True)]
        case {"payload": {"type": "item_completed", "item": {"type": "AgentMessage"} as item}}:
            text = "\n".join(text_of(block, "text") for block in objects(item.get("content")))
            return [Reply(text, interim=True)]
    return []


_READERS = {
    "claude-code": ((b'"assistant"', b'"userFeedback"', b'"user_'), _claude_code),
    "codex": ((b'"AgentMessage"', b'"Plan"'), _codex),
}
