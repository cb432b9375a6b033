"""Read OpenCode's sessions from its SQLite databases."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from recollect_client._hosts.opencode.hooks import prompt_activities, tool_activities
from recollect_client._hosts.payloads import fields_of, object_in, text_of
from recollect_client._hosts.readers import ROW_ERRORS, Entry, IsConnected, Skipped, in_order
from recollect_client._shared.events import Activity, Reply

_SESSIONS = "SELECT id, directory FROM session WHERE parent_id IS NULL ORDER BY time_created"
_PARTS = """
    WITH RECURSIVE family(id) AS (
        VALUES (:session) UNION SELECT session.id FROM session JOIN family ON parent_id = family.id
    )
    SELECT part.id, part.session_id, part.time_created, message.data, part.data
    FROM part JOIN message ON message.id = part.message_id
    WHERE part.session_id IN family ORDER BY part.time_created, part.id
"""


def read_all(is_connected: IsConnected, skipped: Skipped) -> Iterator[list[Entry]]:
    root = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    for path in sorted(Path(root, "opencode").absolute().glob("opencode*.db")):
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
                database.text_factory = lambda data: data.decode(errors="replace")
                for session_id, folder in database.execute(_SESSIONS).fetchall():
                    if is_connected(folder):
                        yield in_order(list(_read(database, session_id, folder)))
        except sqlite3.Error as error:
            skipped[path] = f"It cannot be read: {error}."


def _read(database: sqlite3.Connection, session_id: str, folder: str) -> Iterator[Entry]:
    rows = database.execute(_PARTS, {"session": session_id}).fetchall()
    for part_id, owner, milliseconds, message, part in rows:
        with suppress(*ROW_ERRORS):
            at = datetime.fromtimestamp(milliseconds / 1000, UTC)
            fields = object_in(message)
            activities = _activities(fields, object_in(part), owner != session_id)
            opens_turn = fields.get("role") == "user"
            for number, activity in enumerate(activities):
                yield Entry(session_id, folder, "", f"{part_id}-{number}", at, activity, opens_turn)


def _activities(message: dict[str, Any], part: dict[str, Any], in_subagent: bool) -> list[Activity]:
    state = fields_of(part, "state")
    if part["type"] == "tool" and state["status"] in ("completed", "error"):
        return tool_activities(text_of(part, "tool"), fields_of(state, "input"), state)
    if part["type"] != "text" or part.get("synthetic") or in_subagent:
        return []
    if message["role"] == "user":
        return prompt_activities([part])
    # After compacting, the summary is stored as a message of the assistant's.
    return [] if message.get("summary") else [Reply(text_of(part, "text"))]
