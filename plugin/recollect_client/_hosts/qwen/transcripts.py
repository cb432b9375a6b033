"""Read Qwen Code's transcripts."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from recollect_client._hosts import gemini_family, readers
from recollect_client._hosts.payloads import fields_of, objects, text_of
from recollect_client._hosts.qwen.hooks import home_folder, prompt_activities
from recollect_client._hosts.readers import ROW_ERRORS, Entry, IsConnected, Row, Skipped
from recollect_client._shared.events import Activity, Reply


def read_all(is_connected: IsConnected, skipped: Skipped) -> Iterator[list[Entry]]:
    root = os.path.expanduser(os.environ.get("QWEN_RUNTIME_DIR") or home_folder())
    for path in sorted(Path(root, "projects").glob("*/chats/*.jsonl")):
        rows = [row for row in readers.read_rows(path, skipped) if text_of(row, "cwd")]
        own = [row for row in rows if is_connected(row["cwd"])]
        if not rows:
            skipped.setdefault(path, readers.NOT_A_SESSION)
        elif not own:
            skipped.pop(path, None)
        yield readers.in_order(list(_entries(own, path.stem)))


def _entries(rows: list[Row], default_session: str) -> Iterator[Entry]:
    calls: dict[str, dict[str, Any]] = {}
    for row in rows:
        with suppress(*ROW_ERRORS):
            parts = objects(row["message"]["parts"])
            calls |= {call["id"]: call for part in parts if (call := part.get("functionCall"))}
            session_id = text_of(row, "sessionId") or default_session
            place = (session_id, row["cwd"], text_of(row, "gitBranch"))
            at, is_prompt = readers.parse_time(row["timestamp"]), row["type"] == "user"
            for number, activity in enumerate(_activities(row, parts, calls)):
                yield Entry(*place, f"{row['uuid']}-{number}", at, activity, is_prompt)


def _activities(row: Row, parts: list[Row], calls: dict[str, Row]) -> list[Activity]:
    text = gemini_family.text_in(parts)
    match row["type"]:
        # A subtype marks a notification, or a prompt that the agent scheduled.
        case "user" if not row.get("subtype"):
            return prompt_activities(text, row["cwd"])
        case "assistant" if text:
            return [Reply(text)]
        case "tool_result":
            call = calls[parts[0]["functionResponse"]["id"]]
            display = fields_of(fields_of(row, "toolCallResult"), "resultDisplay")
            result = gemini_family.stored_result(parts, display)
            return gemini_family.tool_activities(
                text_of(call, "name"), fields_of(call, "args"), result
            )
    return []
