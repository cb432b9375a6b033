"""Read GitHub Copilot CLI's transcripts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recollect_client._hosts import readers
from recollect_client._hosts.copilot import hooks
from recollect_client._hosts.payloads import fields_of, text_of
from recollect_client._hosts.readers import ROW_ERRORS, Entry, IsConnected, Row, Skipped
from recollect_client._shared.events import Activity, Reply

_ADDED_CONTEXT = re.compile(r"\n\n[^\n]*Additional guidance from \w+ hooks:.*", re.DOTALL)


def read_all(is_connected: IsConnected, skipped: Skipped) -> Iterator[list[Entry]]:
    for path in sorted(Path(hooks.home_folder(), "session-state").glob("*/events.jsonl")):
        yield readers.in_order(list(_read(path, is_connected, skipped)))


def _read(path: Path, is_connected: IsConnected, skipped: Skipped) -> Iterator[Entry]:
    calls: dict[str, Row] = {}
    folder, branch, ran_here = "", "", False
    for row in readers.read_rows(path, skipped):
        data = fields_of(row, "data")
        place = data if row.get("type") == "session.context_changed" else fields_of(data, "context")
        if text_of(place, "cwd") and not row.get("agentId"):
            folder, branch = place["cwd"], text_of(place, "branch")
        if not is_connected(folder):
            continue
        ran_here = True
        with suppress(*ROW_ERRORS):
            at, is_prompt = readers.parse_time(row["timestamp"]), row["type"] == "user.message"
            if row["type"] == "tool.execution_start":
                calls[data["toolCallId"]] = data
            for number, activity in enumerate(_activities(row, data, calls)):
                row_id = f"{row['id']}-{number}"
                yield Entry(path.parent.name, folder, branch, row_id, at, activity, is_prompt)
    if not folder:
        skipped.setdefault(path, readers.NOT_A_SESSION)
    elif not ran_here:
        skipped.pop(path, None)


def _activities(row: Row, data: Row, calls: dict[str, Row]) -> list[Activity]:
    text = text_of(data, "content")
    match row["type"]:
        case "tool.execution_complete":
            call, ok = calls[data["toolCallId"]], data.get("success") is True
            result = text_of(fields_of(data, "result"), "content")
            output = _ADDED_CONTEXT.sub("", result or text_of(fields_of(data, "error"), "message"))
            tool = text_of(call, "toolName")
            return hooks.tool_activities(tool, call.get("arguments"), output, ok=ok)
        # A message from a skill, a timer, the autopilot or another agent names its source.
        case "user.message" if data.get("source") in (None, "user") and not row.get("agentId"):
            return hooks.prompt_activities(text)
        case "assistant.message" if text and not row.get("agentId"):
            return [Reply(text)]
    return []
