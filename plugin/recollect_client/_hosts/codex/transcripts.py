"""Read Codex's transcripts. `older_transcripts` reads the turns of releases up to 0.144."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any
from uuid import UUID

from recollect_client._hosts.codex import older_transcripts
from recollect_client._hosts.codex.hooks import command_activities, home_folder, tool_call
from recollect_client._hosts.payloads import edit_of_diff, fields_of, prompt_of, text_of
from recollect_client._hosts.readers import (
    NOT_A_SESSION,
    ROW_ERRORS,
    Entry,
    IsConnected,
    Row,
    Skipped,
    in_order,
    parse_time,
    read_rows,
)
from recollect_client._shared.events import Activity, Edit, Prompt, Reply

_ITEMS = ("UserMessage", "AgentMessage", "CommandExecution", "FileChange", "McpToolCall")
# A fork writes the history that it copies in one go.
_PAUSE_AFTER_COPY = timedelta(seconds=1)


def read_all(is_connected: IsConnected, skipped: Skipped) -> Iterator[list[Entry]]:
    for folder in ("sessions", "archived_sessions"):
        for path in sorted(Path(home_folder(), folder).rglob("*.jsonl")):
            yield in_order(_read(path, is_connected, skipped))


def _read(path: Path, is_connected: IsConnected, skipped: Skipped) -> list[Entry]:
    rows = read_rows(path, skipped)
    metas = (fields_of(row, "payload") for row in rows if row.get("type") == "session_meta")
    meta = next(metas, {})
    session_id, folder = _id_of(meta), text_of(meta, "cwd")
    if not (session_id and folder):
        skipped.setdefault(path, NOT_A_SESSION)
    if not (session_id and is_connected(folder)):
        return []
    place = (session_id, folder, text_of(fields_of(meta, "git"), "branch"))
    is_subagent = "subagent" in fields_of(meta, "source")
    own_rows, entries = _without_copied_history(list(rows), session_id), []
    for turn in _turns(own_rows):
        # Newer releases write raw calls too, beside the items that say the same.
        has_items = any(_item_of(row).get("type") in _ITEMS for row in turn)
        for row, row_id, activities in (_items if has_items else older_transcripts.read_turn)(turn):
            with suppress(*ROW_ERRORS):
                at = parse_time(row["timestamp"])
                entries += [
                    Entry(*place, f"{row_id}-{number}", at, activity, _is_prompt(row))
                    for number, activity in enumerate(activities)
                    if not (is_subagent and isinstance(activity, Prompt))
                ]
    if not entries and any(_kind_of(row) != "thread_settings_applied" for row in own_rows):
        skipped.setdefault(path, NOT_A_SESSION)
    return entries


def _without_copied_history(rows: list[Row], session_id: str) -> list[Row]:
    """Drop what a fork copied from its original, whose own transcript has it with the true times.

    The copy begins with the original's `session_meta`. Newer forks copy nothing.
    """
    match rows:
        case [{"type": "session_meta", "payload": dict(meta)}, *_] if _id_of(meta) != session_id:
            for position, (previous, row) in enumerate(pairwise(rows), 1):
                if _starts_own_turn(row, session_id) or _follows_pause(row, previous):
                    return rows[position:]
            return []
    return rows


def _starts_own_turn(row: Row, session_id: str) -> bool:
    """Return whether a turn began after the session did. UUIDs of version 7 sort by time."""
    with suppress(*ROW_ERRORS):
        turn = UUID(row["payload"]["turn_id"])
        return turn.version == 7 and turn > UUID(session_id)
    return False


def _follows_pause(row: Row, previous: Row) -> bool:
    with suppress(*ROW_ERRORS):
        return parse_time(row["timestamp"]) - parse_time(previous["timestamp"]) > _PAUSE_AFTER_COPY
    return False


def _turns(rows: list[Row]) -> list[list[Row]]:
    """Split at each turn's start, since a newer release may have resumed an older one's session."""
    starts = [position for position, row in enumerate(rows) if _kind_of(row) == "task_started"]
    return [rows[start:end] for start, end in pairwise([0, *starts, len(rows)])]


def _items(turn: list[Row]) -> Iterator[tuple[Row, str, list[Activity]]]:
    """Yield a turn's completed items. Its raw rows also hold what hooks and the host added."""
    # A question to the user leaves no item.
    payloads = [fields_of(row, "payload") for row in turn]
    asked = [each.get("call_id") for each in payloads if each.get("name") == "request_user_input"]
    yield from older_transcripts.read_turn(
        [row for row, each in zip(turn, payloads, strict=True) if each.get("call_id", "") in asked]
    )
    for row in turn:
        with suppress(*ROW_ERRORS):
            if item := _item_of(row):
                yield row, item["id"], _activities(item)


def _id_of(meta: dict[str, Any]) -> str:
    return text_of(meta, "id") or text_of(meta, "session_id")


def _kind_of(row: Row) -> str:
    return text_of(fields_of(row, "payload"), "type")


def _item_of(row: Row) -> dict[str, Any]:
    return fields_of(row["payload"], "item") if _kind_of(row) == "item_completed" else {}


def _is_prompt(row: Row) -> bool:
    return _kind_of(row) == "user_message" or _item_of(row).get("type") == "UserMessage"


def _activities(item: dict[str, Any]) -> list[Activity]:
    match item:
        case {"type": "UserMessage" | "AgentMessage" as kind, "content": list(blocks)}:
            text = "\n".join(filter(None, (text_of(block, "text") for block in blocks)))
            return prompt_of(text) if kind == "UserMessage" else [Reply(text)]
        case {"type": "Plan", "text": str(plan)}:
            return [Reply(plan, interim=True)]
        case {"type": "CommandExecution", "command": [_, "-lc" | "-c" | "-Command", str(command)]}:
            return command_activities(command, item)
        case {"type": "CommandExecution", "command": list(words)}:
            return command_activities(shlex.join(words), item)
        case {"type": "FileChange", "status": "completed", "changes": dict(changes)}:
            return [_edit(path, change) for path, change in changes.items()]
        case {"type": "McpToolCall", "server": str(server), "tool": str(tool)}:
            name = f"mcp__{server}__{tool.replace('.', '_')}"
            arguments = fields_of(item, "arguments")
            response = item.get("result") or text_of(fields_of(item, "error"), "message")
            return tool_call(name, arguments, response, ok=item.get("status") == "completed")
    return []


def _edit(path: str, change: dict[str, Any]) -> Edit:
    if change["type"] == "update":
        return edit_of_diff(text_of(change, "move_path") or path, text_of(change, "unified_diff"))
    return Edit(path, "", text_of(change, "content") if change["type"] == "add" else "", "")
