"""Read Claude Code's transcripts.

A fork copies its original's rows, with their ids and times. They are read once, and as the
original's, so that the server knows which of them it already has.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from recollect_client._hosts import readers
from recollect_client._hosts.claude_code.hooks import PLAN_TOOL, home_folder, tool_activities
from recollect_client._hosts.payloads import fields_of, output_text, prompt_of, text_of
from recollect_client._hosts.readers import ROW_ERRORS, Entry, IsConnected, Row, Skipped
from recollect_client._shared.authorship import without_surroundings
from recollect_client._shared.events import Activity, Prompt, Reply

_COMMAND = re.compile(
    r"<command-name>(.*?)</command-name>(?:.*<command-args>(.*)</command-args>)?", re.DOTALL
)
_HOOK_FEEDBACK = re.compile(r"\w+ hook feedback:")
_GENERATED_FLAGS = ("isSidechain", "isCompactSummary", "isApiErrorMessage")
# A session in which nothing was said leaves only these.
_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation", "system", "attachment")


def read_all(is_connected: IsConnected, skipped: Skipped) -> Iterator[list[Entry]]:
    seen: set[str] = set()
    for path in sorted(Path(home_folder(), "projects").glob("*/*.jsonl"), key=_originals_first):
        entries = []
        for file in (path, *sorted((path.with_suffix("") / "subagents").glob("*.jsonl"))):
            for entry in _read(file, is_connected, skipped):
                if entry.row_id not in seen:
                    seen.add(entry.row_id)
                    entries.append(entry)
        yield readers.in_order(entries)


def _originals_first(path: Path) -> tuple[bool, str, float]:
    """Return a key that sorts originals before their forks.

    Older releases do not mark a fork, but it mostly begins later and is written to later.
    """
    began = ""
    with suppress(OSError):
        for row in readers.read_rows(path, {}):
            began = began or text_of(row, "timestamp")
            if row.get("type") == "assistant":
                is_copy = (_original_of(row) or text_of(row, "sessionId")) != path.stem
                return is_copy, began, os.path.getmtime(path)
    return False, began, 0


def _original_of(row: Row) -> str:
    return text_of(row, "requestSessionId") or text_of(fields_of(row, "forkedFrom"), "sessionId")


def _read(path: Path, is_connected: IsConnected, skipped: Skipped) -> list[Entry]:
    rows, has_bookkeeping, ran_elsewhere = [], False, False
    for row in readers.read_rows(path, skipped):
        if (folder := text_of(row, "cwd")) and not is_connected(folder):
            ran_elsewhere = True
        elif row.get("type") in ("user", "assistant"):
            rows.append(row)
        else:
            has_bookkeeping |= row.get("type") in _BOOKKEEPING
    by_row = list(_entries_by_row(rows, path.stem))
    if ran_elsewhere and not rows:
        skipped.pop(path, None)
    elif not by_row and (rows or not has_bookkeeping):
        skipped.setdefault(path, readers.NOT_A_SESSION)
    return [entry for entries in by_row for entry in entries]


def _entries_by_row(rows: list[Row], default_session: str) -> Iterator[list[Entry]]:
    """Yield the entries, if any, of each row whose shape is known."""
    calls: dict[str, dict[str, Any]] = {}
    for row, previous, original in zip(rows, [{}, *rows], _originals(rows), strict=False):
        if not (folder := text_of(row, "cwd")):
            continue
        with suppress(*ROW_ERRORS):
            session_id = original or text_of(row, "sessionId") or default_session
            place = (session_id, folder, text_of(row, "gitBranch"))
            at, blocks = readers.parse_time(row["timestamp"]), _blocks_of(row)
            calls |= {block["id"]: block for block in blocks if block["type"] == "tool_use"}
            results = [block for block in blocks if block["type"] == "tool_result"]
            uses = [use for result in results for use in _tool_uses(row, result, calls)]
            activities = [*uses, *_feedback(row)] if results else _message_activities(row, previous)
            opens_turn = row["type"] == "user" and not results
            yield [
                Entry(*place, f"{row['uuid']}-{number}", at, activity, opens_turn)
                for number, activity in enumerate(activities)
            ]


def _originals(rows: list[Row]) -> list[str]:
    """Return the session that each row was copied from, if any. Only the agent's rows say so."""
    originals = [""]
    for row in reversed(rows):
        originals.append(_original_of(row) or originals[-1])
    return originals[:0:-1]


def _blocks_of(row: Row) -> list[dict[str, Any]]:
    content = row["message"]["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _text_of(row: Row) -> str:
    return "\n".join(block["text"] for block in _blocks_of(row) if block["type"] == "text")


def _message_activities(row: Row, previous: Row) -> list[Activity]:
    if any(map(row.get, _GENERATED_FLAGS)):
        return []
    text = _text_of(row)
    if row["type"] == "assistant":
        calls = [block for block in _blocks_of(row) if block.get("name") == PLAN_TOOL]
        plans = [Reply(text_of(call["input"], "plan"), interim=True) for call in calls]
        return [reply for reply in (Reply(text), *plans) if reply.text and not row.get("isMeta")]
    text = without_surroundings(text).strip()
    if command := _COMMAND.match(text):
        text = f"{command[1]} {command[2]}" if command[2] else ""
    if not text or _HOOK_FEEDBACK.match(text) or _is_expansion(row, previous):
        return []
    if row.get("turnOrigin") == "scheduled":
        return [Reply(text, interim=True)]
    return [] if row.get("isMeta") or row.get("rowSource") == "hook" else prompt_of(text)


def _feedback(row: Row) -> list[Activity]:
    """Return what the user typed while refusing or approving a tool call or a plan."""
    decision = fields_of(row, "permissionDecision")
    text = text_of(row, "userFeedback")
    if decision.get("decision") == "accept" and text_of(decision, "source").startswith("user"):
        text = text or without_surroundings(_text_of(row))
    return [Prompt(text)] if text and not row.get("isSidechain") else []


def _is_expansion(row: Row, previous: Row) -> bool:
    """Return whether a row is a slash command's body, which is written with the command itself."""
    is_beside = row["timestamp"] == previous.get("timestamp") and previous["type"] == "user"
    return bool(row.get("turnCompanion") or (is_beside and _COMMAND.search(_text_of(previous))))


def _tool_uses(row: Row, result: Row, calls: dict[str, Row]) -> list[Activity]:
    """Rebuild the hook's payload. A subagent's rows have only the text that the model saw."""
    call, response = calls[result["tool_use_id"]], row.get("toolUseResult")
    if call["name"] == PLAN_TOOL:
        return []
    shown = without_surroundings(output_text(result.get("content"))).strip()
    if not isinstance(response, dict):
        response = {"stdout": shown} if call["name"] == "Bash" else shown
    payload = {"tool_name": call["name"], "tool_input": call["input"], "tool_response": response}
    return tool_activities(payload | {"error": shown}, ok=not result.get("is_error"))
