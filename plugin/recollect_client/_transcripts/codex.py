import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from recollect_client._activity import Activity, Edit, Prompt, Reply
from recollect_client._hosts.codex import command_activities, home_folder, tool_call
from recollect_client._hosts.patches import edit_of_diff
from recollect_client._hosts.payloads import fields_of, prompt_of, text_of
from recollect_client._transcripts.entries import (
    ODD_ROW,
    Entry,
    IsConnected,
    moment_of,
    rows_of,
    with_last_replies,
)


def read_all(is_connected: IsConnected) -> Iterator[list[Entry]]:
    for folder in ("sessions", "archived_sessions"):
        for path in sorted(Path(home_folder(), folder).rglob("*.jsonl")):
            yield with_last_replies(list(_read(path, is_connected)))


def _read(path: Path, is_connected: IsConnected) -> Iterator[Entry]:
    """Only completed items count. The raw rows also hold what hooks and the host have added."""
    rows = rows_of(path)
    meta = next(
        (fields_of(row, "payload") for row in rows if row.get("type") == "session_meta"), {}
    )
    session_id, folder = text_of(meta, "id") or text_of(meta, "session_id"), text_of(meta, "cwd")
    if not (session_id and is_connected(folder)):
        return
    place = (session_id, folder, text_of(fields_of(meta, "git"), "branch"))
    is_subagent = "subagent" in fields_of(meta, "source")
    for row in rows:
        with suppress(*ODD_ROW):
            if row["payload"]["type"] == "item_completed":
                item, at = row["payload"]["item"], moment_of(row["timestamp"])
                for number, activity in enumerate(_activities(item)):
                    if not (is_subagent and isinstance(activity, Prompt)):
                        yield Entry(*place, f"{item['id']}-{number}", at, activity)


def _activities(item: dict[str, Any]) -> list[Activity]:
    match item:
        case {"type": "UserMessage" | "AgentMessage" as kind, "content": list(blocks)}:
            text = "\n".join(filter(None, (text_of(block, "text") for block in blocks)))
            return prompt_of(text) if kind == "UserMessage" else [Reply(text)]
        case {"type": "CommandExecution", "command": [_, "-lc" | "-c" | "-Command", str(command)]}:
            return command_activities(command, item)
        case {"type": "CommandExecution", "command": list(words)}:
            return command_activities(shlex.join(words), item)
        case {"type": "FileChange", "status": "completed", "changes": dict(changes)}:
            return [_edit(path, change) for path, change in changes.items()]
        case {"type": "McpToolCall", "server": str(server), "tool": str(tool)}:
            name, arguments = (
                f"mcp__{server}__{tool.replace('.', '_')}",
                fields_of(item, "arguments"),
            )
            response = item.get("result") or text_of(fields_of(item, "error"), "message")
            return tool_call(name, arguments, response, ok=item.get("status") == "completed")
    return []


def _edit(path: str, change: dict[str, Any]) -> Edit:
    if change["type"] == "update":
        return edit_of_diff(text_of(change, "move_path") or path, text_of(change, "unified_diff"))
    return Edit(path, "", text_of(change, "content") if change["type"] == "add" else "", "")
