import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from recollect_client._activity import Activity, Reply
from recollect_client._hosts.claude_code import home_folder, tool_use
from recollect_client._hosts.payloads import output_text, prompt_of, text_of
from recollect_client._transcripts.entries import (
    ODD_ROW,
    Entry,
    IsConnected,
    moment_of,
    rows_of,
    with_last_replies,
)

# The host writes these into rows of the user's, who never said them.
_NOT_THE_USERS = re.compile(
    r"<(system-reminder|task-notification|local-command-\w+|bash-\w+|ide_\w+|command-message"
    r"|user-prompt-submit-hook|teammate-message)\b.*?(?:</\1>|\Z)|\[Request interrupted[^\]]*\]",
    re.DOTALL,
)
_COMMAND = re.compile(
    r"<command-name>(.*?)</command-name>(?:.*<command-args>(.*)</command-args>)?", re.DOTALL
)


def read_all(is_connected: IsConnected) -> Iterator[list[Entry]]:
    for path in sorted(Path(home_folder(), "projects").glob("*/*.jsonl")):
        subagents = sorted((path.with_suffix("") / "subagents").glob("*.jsonl"))
        entries = [entry for file in (path, *subagents) for entry in _read(file, is_connected)]
        yield with_last_replies(entries)


def _read(path: Path, is_connected: IsConnected) -> Iterator[Entry]:
    calls: dict[str, dict[str, Any]] = {}
    for row in rows_of(path):
        if row.get("type") not in ("user", "assistant") or not is_connected(text_of(row, "cwd")):
            continue
        with suppress(*ODD_ROW):
            place = (text_of(row, "sessionId") or path.stem, row["cwd"], text_of(row, "gitBranch"))
            at = moment_of(row["timestamp"])
            for number, activity in enumerate(_activities(row, calls)):
                yield Entry(*place, f"{row['uuid']}-{number}", at, activity)


def _activities(row: dict[str, Any], calls: dict[str, dict[str, Any]]) -> Iterator[Activity]:
    content = row["message"]["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    calls |= {block["id"]: block for block in blocks if block["type"] == "tool_use"}
    results = [block for block in blocks if block["type"] == "tool_result"]
    for result in results:
        if use := _tool_use(calls[result["tool_use_id"]], result, row.get("toolUseResult")):
            yield use
    if results or any(
        map(row.get, ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage"))
    ):
        return
    text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    if row["type"] == "user":
        text = _NOT_THE_USERS.sub("", text).strip()
        if command := _COMMAND.match(text):
            text = f"{command[1]} {command[2]}" if command[2] else ""
    if text:
        yield from prompt_of(text) if row["type"] == "user" else [Reply(text)]


def _tool_use(call: dict[str, Any], result: dict[str, Any], response: object) -> Activity | None:
    """Rebuild the hook's payload. A subagent's rows have only the text that the model saw."""
    shown = _NOT_THE_USERS.sub("", output_text(result.get("content"))).strip()
    if not isinstance(response, dict):
        response = {"stdout": shown} if call["name"] == "Bash" else shown
    payload = {"tool_name": call["name"], "tool_input": call["input"], "tool_response": response}
    return tool_use(payload | {"error": shown}, ok=not result.get("is_error"))
