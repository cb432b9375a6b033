"""Read a turn as Codex 0.48 to 0.144 wrote it: messages, and raw calls with their outputs."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from recollect_client._hosts.codex.hooks import command_activities, tool_call
from recollect_client._hosts.payloads import (
    edits_of_patch,
    fields_of,
    object_in,
    output_text,
    prompt_of,
    text_of,
)
from recollect_client._hosts.readers import ROW_ERRORS, Row
from recollect_client._shared.events import Activity, Edit, Reply

_SHELL_TOOLS = ("shell", "container.exec", "shell_command", "exec_command")
_HEAD = re.compile(
    r"(?:(?:Chunk ID:|Wall time:|Exit code:|Process|Original token|Total output) .*\n)+Output:\n?"
)
_EXIT_CODE = re.compile(r"(?:Exit code:|Process exited with code) (-?\d{1,9})")
_RUNNING = re.compile(r"Process running with session ID (\d+)")
_READERS, _SEARCHERS = ("cat", "head", "tail", "nl", "sed"), ("rg", "grep")
_OPERATORS = ("&&", "||", ";", "|")
_OPTION = re.compile(r"-.*|[+\d,$]+p?")


class _Result(NamedTuple):
    output: str
    exit_code: int | None = None
    # The id by which the model polls a command that is still running.
    process: str = ""


class _Run(NamedTuple):
    command: str
    folder: str
    result: _Result


def read_turn(turn: list[Row]) -> Iterator[tuple[Row, str, list[Activity]]]:
    """Yield each row that holds a message or a result, with an id for it and its activities."""
    calls: dict[str, dict[str, Any]] = {}
    running: dict[str, tuple[Row, str, _Run]] = {}
    for position, row in enumerate(turn):
        row_id = f"{row.get('timestamp')}-{position}"
        with suppress(*ROW_ERRORS):
            match payload := row["payload"]:
                case {"type": "user_message", "message": str(text)}:
                    yield row, row_id, prompt_of(text)
                case {"type": "agent_message", "message": str(text)}:
                    yield row, row_id, [Reply(text)]
                case {"type": "item_completed", "item": {"type": "Plan", "text": str(plan)}}:
                    yield row, row_id, [Reply(plan, interim=True)]
                case {"type": "function_call" | "custom_tool_call" | "local_shell_call"}:
                    calls[payload["call_id"]] = payload
                case {"type": "function_call_output" | "custom_tool_call_output"}:
                    call, output = calls[payload["call_id"]], _text_of(payload["output"])
                    if not (run := _run_of(call, output, running)):
                        yield row, row_id, _tool_activities(call, output)
                    elif run.result.process:
                        running[run.result.process] = (row, row_id, run)
                    else:
                        yield row, row_id, _run_activities(run)
    for row, row_id, run in running.values():
        yield row, row_id, _run_activities(run)


def _text_of(output: object) -> str:
    if isinstance(output, list):
        return "\n".join(text_of(block, "text") for block in output)
    return output_text(output)


def _arguments_of(call: dict[str, Any]) -> dict[str, Any]:
    return object_in(text_of(call, "arguments")) or fields_of(call, "action")


def _result_of(output: str) -> _Result:
    """Parse a command's output, which is either JSON or text below a few lines of status."""
    if head := _HEAD.match(output):
        code, process = _EXIT_CODE.search(head[0]), _RUNNING.search(head[0])
        text = output[head.end() :]
        return _Result(text, int(code[1]) if code else None, process[1] if process else "")
    match object_in(output):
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
        return _edits(command, output, folder)
    item = {"aggregated_output": output, "exit_code": exit_code, "cwd": folder}
    return command_activities(command, item | {"parsed_cmd": _steps_of(command)})


def _tool_activities(call: dict[str, Any], output: str) -> list[Activity]:
    name, arguments = text_of(call, "name"), _arguments_of(call)
    if name == "apply_patch":
        return _edits(text_of(call, "input") or text_of(arguments, "input"), output, "")
    # These return a file's lines, or what a script printed, and name no command to judge them by.
    if name == "read_file" or call["type"] == "custom_tool_call":
        return []
    if namespace := text_of(call, "namespace"):
        name = f"{namespace.removesuffix('__')}__{name.lstrip('_')}"
    elif "__" in name:
        # The earliest of these releases name an MCP tool without the prefix.
        name = f"mcp__{name.removeprefix('mcp__')}"
    return tool_call(name, arguments, output, ok=True)


def _edits(patch: str, output: str, folder: str) -> list[Activity]:
    edits = edits_of_patch(patch) if "Success. Updated" in output else []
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
