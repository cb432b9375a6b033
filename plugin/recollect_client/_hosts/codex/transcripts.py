"""Read Codex's transcripts, which hold completed items, or up to release 0.144 only raw rows."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from recollect_client._hosts import payloads, readers
from recollect_client._hosts.codex.hooks import command_activities, home_folder, tool_call
from recollect_client._hosts.payloads import fields_of, output_text, text_of
from recollect_client._hosts.readers import ROW_ERRORS, Entry, IsConnected, Row, Skipped
from recollect_client._shared.events import Activity, Edit, Prompt, Reply

_ITEMS = ("UserMessage", "AgentMessage", "CommandExecution", "FileChange", "McpToolCall")
# A fork writes the history that it copies in one go.
_PAUSE_AFTER_COPY = timedelta(seconds=1)

_SHELL_TOOLS = ("shell", "container.exec", "shell_command", "exec_command")
_HEAD = re.compile(
    r"(?:(?:Chunk ID:|Wall time:|Exit code:|Process|Original token|Total output) .*\n)+Output:\n?"
)
_EXIT_CODE = re.compile(r"(?:Exit code:|Process exited with code) (-?\d{1,9})")
_RUNNING = re.compile(r"Process running with session ID (\d+)")
_READERS, _SEARCHERS = ("cat", "head", "tail", "nl", "sed"), ("rg", "grep")
_OPERATORS = ("&&", "||", ";", "|")
_OPTION = re.compile(r"-.*|[+\d,$]+p?")


def read_all(is_connected: IsConnected, skipped: Skipped) -> Iterator[list[Entry]]:
    for folder in ("sessions", "archived_sessions"):
        for path in sorted(Path(home_folder(), folder).rglob("*.jsonl")):
            yield readers.in_order(_read(path, is_connected, skipped))


def _read(path: Path, is_connected: IsConnected, skipped: Skipped) -> list[Entry]:
    rows = readers.read_rows(path, skipped)
    metas = (fields_of(row, "payload") for row in rows if row.get("type") == "session_meta")
    meta = next(metas, {})
    session_id, folder = _id_of(meta), text_of(meta, "cwd")
    if not (session_id and folder):
        skipped.setdefault(path, readers.NOT_A_SESSION)
    if not (session_id and is_connected(folder)):
        return []
    place = (session_id, folder, text_of(fields_of(meta, "git"), "branch"))
    is_subagent = "subagent" in fields_of(meta, "source")
    own_rows, entries = _without_copied_history(list(rows), session_id), []
    for turn in _turns(own_rows):
        # Newer releases write raw calls too, beside the items that say the same.
        has_items = any(_item_of(row).get("type") in _ITEMS for row in turn)
        for row, row_id, activities in (_items if has_items else _raw_rows)(turn):
            with suppress(*ROW_ERRORS):
                at = readers.parse_time(row["timestamp"])
                entries += [
                    Entry(*place, f"{row_id}-{number}", at, activity, _is_prompt(row))
                    for number, activity in enumerate(activities)
                    if not (is_subagent and isinstance(activity, Prompt))
                ]
    if not entries and any(_kind_of(row) != "thread_settings_applied" for row in own_rows):
        skipped.setdefault(path, readers.NOT_A_SESSION)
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
        pause = readers.parse_time(row["timestamp"]) - readers.parse_time(previous["timestamp"])
        return pause > _PAUSE_AFTER_COPY
    return False


def _turns(rows: list[Row]) -> list[list[Row]]:
    """Split at each turn's start, since a newer release may have resumed an older one's session."""
    starts = [position for position, row in enumerate(rows) if _kind_of(row) == "task_started"]
    return [rows[start:end] for start, end in pairwise([0, *starts, len(rows)])]


def _items(turn: list[Row]) -> Iterator[tuple[Row, str, list[Activity]]]:
    """Yield a turn's completed items. Its raw rows also hold what hooks and the host added."""
    # A question to the user leaves no item.
    raw = [(row, fields_of(row, "payload")) for row in turn]
    asked = [each.get("call_id") for _, each in raw if each.get("name") == "request_user_input"]
    yield from _raw_rows([row for row, each in raw if each.get("call_id", "") in asked])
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
            return payloads.prompt_of(text) if kind == "UserMessage" else [Reply(text)]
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
        path = text_of(change, "move_path") or path
        return payloads.edit_of_diff(path, text_of(change, "unified_diff"))
    return Edit(path, "", text_of(change, "content") if change["type"] == "add" else "", "")


class _Result(NamedTuple):
    output: str
    exit_code: int | None = None
    # The id by which the model polls a command that is still running.
    process: str = ""


class _Run(NamedTuple):
    command: str
    folder: str
    result: _Result


def _raw_rows(turn: list[Row]) -> Iterator[tuple[Row, str, list[Activity]]]:
    """Yield each row that holds a message or a result, with an id for it and its activities.

    This is a turn as Codex 0.48 to 0.144 wrote it: messages, and raw calls with their outputs.
    """
    calls: dict[str, dict[str, Any]] = {}
    running: dict[str, tuple[Row, str, _Run]] = {}
    for position, row in enumerate(turn):
        row_id = f"{row.get('timestamp')}-{position}"
        with suppress(*ROW_ERRORS):
            match payload := row["payload"]:
                case {"type": "user_message", "message": str(text)}:
                    yield row, row_id, payloads.prompt_of(text)
                case {"type": "agent_message", "message": str(text)}:
                    yield row, row_id, [Reply(text)]
                case {"type": "item_completed", "item": {"type": "Plan", "text": str(plan)}}:
                    yield row, row_id, [Reply(plan, interim=True)]
                case {"type": "function_call" | "custom_tool_call" | "local_shell_call"}:
                    calls[payload["call_id"]] = payload
                case {"type": "function_call_output" | "custom_tool_call_output"}:
                    call, output = calls[payload["call_id"]], _raw_output(payload["output"])
                    if not (run := _run_of(call, output, running)):
                        yield row, row_id, _tool_activities(call, output)
                    elif run.result.process:
                        running[run.result.process] = (row, row_id, run)
                    else:
                        yield row, row_id, _run_activities(run)
    for row, row_id, run in running.values():
        yield row, row_id, _run_activities(run)


def _raw_output(output: object) -> str:
    if isinstance(output, list):
        return "\n".join(text_of(block, "text") for block in output)
    return output_text(output)


def _arguments_of(call: dict[str, Any]) -> dict[str, Any]:
    return payloads.object_in(text_of(call, "arguments")) or fields_of(call, "action")


def _result_of(output: str) -> _Result:
    """Parse a command's output, which is either JSON or text below a few lines of status."""
    if head := _HEAD.match(output):
        code, process = _EXIT_CODE.search(head[0]), _RUNNING.search(head[0])
        text = output[head.end() :]
        return _Result(text, int(code[1]) if code else None, process[1] if process else "")
    match payloads.object_in(output):
        case {"output": str(text), "metadata": {"exit_code": int(exit_code)}}:
            return _Result(text, exit_code)
    return _Result(output)


def _run_of(
    call: dict[str, Any], output: str, running: dict[str, tuple[Row, str, _Run]]
) -> _Run | None:
    """Return the command that a call ran or polled, if any, with all its output so far."""
    name, arguments, result = text_of(call, "name"), _arguments_of(call), _result_of(output)
    if name == "write_stdin":
        # Once the model types into it, the command no longer says what the output is of.
        polled = str(arguments.get("session_id"))
        if polled not in running:
            return None
        row, row_id, run = running.pop(polled)
        if arguments.get("chars"):
            running[row_id] = (row, row_id, run)
            return None
        return run._replace(result=result._replace(output=run.result.output + result.output))
    if call.get("namespace") or not (name in _SHELL_TOOLS or call["type"] == "local_shell_call"):
        return None
    match arguments.get("cmd") or arguments["command"]:
        case str(command) | [_, "-lc" | "-c" | "-Command", str(command)]:
            pass
        case ["apply_patch", str(patch)]:
            command = f"apply_patch\n{patch}"
        case words:
            command = shlex.join(words)
    return _Run(command, text_of(arguments, "workdir"), result)


def _run_activities(run: _Run) -> list[Activity]:
    command, folder, (output, exit_code, _) = run
    if "apply_patch" in command and "*** Begin Patch" in command:
        return _patch_edits(command, output, folder)
    item = {"aggregated_output": output, "exit_code": exit_code, "cwd": folder}
    return command_activities(command, item | {"parsed_cmd": _steps_of(command)})


def _tool_activities(call: dict[str, Any], output: str) -> list[Activity]:
    name, arguments = text_of(call, "name"), _arguments_of(call)
    if name == "apply_patch":
        return _patch_edits(text_of(call, "input") or text_of(arguments, "input"), output, "")
    # These return a file's lines, or what a script printed, and name no command to judge them by.
    if name == "read_file" or call["type"] == "custom_tool_call":
        return []
    if namespace := text_of(call, "namespace"):
        name = f"{namespace.removesuffix('__')}__{name.lstrip('_')}"
    elif "__" in name:
        # The earliest of these releases name an MCP tool without the prefix.
        name = f"mcp__{name.removeprefix('mcp__')}"
    return tool_call(name, arguments, output, ok=True)


def _patch_edits(patch: str, output: str, folder: str) -> list[Activity]:
    edits = payloads.edits_of_patch(patch) if "Success. Updated" in output else []
    return [e._replace(path=os.path.join(folder, e.path)) for e in edits if isinstance(e, Edit)]


def _steps_of(command: str) -> list[dict[str, str]]:
    """Tell reads and searches from other steps, as newer releases do in `parsed_cmd`.

    Of a file that was read, only the path is sent.
    """
    lexer = shlex.shlex(command.replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        groups = [list(words) for _, words in groupby(lexer, _OPERATORS.__contains__)]
    except ValueError:
        return []
    steps = []
    for program, *words in groups:
        writes = any(word.startswith((">", "<", "-i")) for word in words)
        if program in _SEARCHERS:
            steps.append({"type": "search"})
        elif program in _READERS and not writes and (program != "sed" or "-n" in words):
            operands = words[words.index("-n") + 2 :] if program == "sed" else words
            steps += [{"type": "read", "path": w} for w in operands if not _OPTION.fullmatch(w)]
        elif program not in _OPERATORS:
            steps.append({"type": "unknown"})
    return steps
