"""Claude Code's hook payloads and answers."""

import os

from recollect_client._activity import (
    Activity,
    Answer,
    Command,
    Edit,
    HostEvent,
    Prompt,
    Read,
    Reply,
    SessionEnd,
    SessionStart,
    ToolCall,
)
from recollect_client._errors import Ignoring
from recollect_client._patterns import lazy_pattern
from recollect_client._typing import Any

HOOK_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "SessionEnd",
)

_SESSION_SOURCES = ("startup", "resume", "compact", "clear")
_OWN_TOOL_PREFIXES = ("mcp__plugin_recollect_", "mcp__recollect__")
_REMOTE_TOOL_PREFIXES = ("mcp__", "WebFetch", "WebSearch", "ListMcpResources", "ReadMcpResource")
_SHELL_TOOLS = ("Bash", "PowerShell")
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
# ToolSearch lists tool schemas. The others replay a command's output without the command, so
# there is no telling whether it printed a credential file.
_IGNORED_TOOLS = ("ToolSearch", "BashOutput", "TaskOutput")
_PATH_ARGUMENTS = ("file_path", "notebook_path", "path", "paths", "glob")
_LARGEST_SAVED_OUTPUT = 32 * 1024 * 1024
_EXIT_CODE = lazy_pattern(r"Exit code (-?\d{1,9})\n?")


def parse_event(payload: dict[str, Any]) -> HostEvent | None:
    session_id = _text(payload, "session_id")
    activity = _activity(payload)
    if not session_id or activity is None:
        return None
    working_folder = _text(payload, "cwd") or os.getcwd()
    return HostEvent(session_id, working_folder, os.environ.get("CLAUDE_PROJECT_DIR"), activity)


def format_answer(payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
    output: dict[str, Any] = {}
    if answer.context:
        output["hookSpecificOutput"] = {
            "hookEventName": payload["hook_event_name"],
            "additionalContext": answer.context,
        }
    if answer.notice:
        output["systemMessage"] = f"Recollect: {answer.notice}"
    return output


def _activity(payload: dict[str, Any]) -> Activity | None:
    match payload.get("hook_event_name"):
        case "SessionStart":
            source = _text(payload, "source")
            return SessionStart(source if source in _SESSION_SOURCES else "startup")
        case "UserPromptSubmit":
            prompt = _text(payload, "prompt")
            # The host reports on background work through a prompt. Those are not the user's words.
            return None if prompt.startswith("<task-notification>") else Prompt(prompt)
        case "PostToolUse":
            return _tool_activity(payload, ok=True)
        case "PostToolUseFailure":
            return _tool_activity(payload, ok=False)
        case "Stop":
            return Reply(_text(payload, "last_assistant_message"))
        case "SessionEnd":
            return SessionEnd()
    return None


def _tool_activity(payload: dict[str, Any], *, ok: bool) -> Activity | None:
    tool = _text(payload, "tool_name")
    arguments = _fields(payload, "tool_input")
    is_own_skill = tool == "Skill" and _text(arguments, "skill").startswith("recollect:")
    if not tool or tool in _IGNORED_TOOLS or tool.startswith(_OWN_TOOL_PREFIXES) or is_own_skill:
        return None
    if tool in _SHELL_TOOLS:
        return _successful_command(payload) if ok else _failed_command(payload)
    paths = _strings([arguments.get(name) for name in _PATH_ARGUMENTS])
    if tool == "Read" or tool in _EDIT_TOOLS:
        if not paths:
            return None
        if not ok:
            # The arguments and the error both quote the file.
            return ToolCall(tool, "", "", ok=False, remote=False, paths=paths)
        return Read(paths[0]) if tool == "Read" else _edit(paths[0], payload)
    output = _output_text(payload.get("tool_response" if ok else "error"))
    remote = tool.startswith(_REMOTE_TOOL_PREFIXES)
    return ToolCall(tool, _json(arguments), output, ok, remote, paths)


def _successful_command(payload: dict[str, Any]) -> Command:
    arguments, response = _fields(payload, "tool_input"), _fields(payload, "tool_response")
    streams = [] if response.get("isImage") else [_whole_stdout(response)]
    output = "\n".join(filter(None, [*streams, _text(response, "stderr")]))
    interrupted = bool(response.get("interrupted"))
    in_background = arguments.get("run_in_background") or response.get("backgroundTaskId")
    # The host counts some other exit codes as success, such as grep's 1, and then explains them.
    exit_code = None if response.get("returnCodeInterpretation") else 0
    finished = not (interrupted or in_background)
    return Command(_text(arguments, "command"), output, not interrupted, exit_code, finished)


def _whole_stdout(response: dict[str, Any]) -> str:
    """Of a long output the payload holds only the head. The host saves the whole in a file."""
    if path := _text(response, "persistedOutputPath"):
        with Ignoring(OSError):
            if os.path.getsize(path) <= _LARGEST_SAVED_OUTPUT:
                with open(path, encoding="utf-8", errors="replace") as file:
                    return file.read()
    return _text(response, "stdout")


def _failed_command(payload: dict[str, Any]) -> Command:
    command, error = _text(_fields(payload, "tool_input"), "command"), _text(payload, "error")
    # With no exit code, the command was refused or never started.
    if not (exit_line := _EXIT_CODE.match(error)):
        return Command(command, error, ok=False, exit_code=None, finished=False)
    output = error[exit_line.end() :]
    finished = not (payload.get("is_interrupt") or output.startswith("Command timed out"))
    return Command(command, output, ok=False, exit_code=int(exit_line[1]), finished=finished)


def _edit(path: str, payload: dict[str, Any]) -> Edit:
    arguments, response = _fields(payload, "tool_input"), _fields(payload, "tool_response")
    hunks = response.get("structuredPatch") or []
    if lines := [line for hunk in hunks for line in hunk["lines"]]:
        before = "\n".join(line[1:] for line in lines if line.startswith("-"))
        after = "\n".join(line[1:] for line in lines if line.startswith("+"))
    else:
        before = _text(arguments, "old_string")
        after = "".join(_text(arguments, name) for name in ("new_string", "content", "new_source"))
    return Edit(path, before, after, original=_text(response, "originalFile"))


def _output_text(response: object) -> str:
    """Prefer a result's own text to JSON, whose escapes would garble quotations from it."""
    match response:
        case None:
            return ""
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case list(blocks):
            return "\n".join(map(_output_text, blocks))
        case {"type": "image" | "audio"}:
            return ""
        case {"content": inner} | {"result": inner} if inner:
            return _output_text(inner)
    return _json(response)


def _json(value: object) -> str:
    import json

    return json.dumps(value, ensure_ascii=False)


def _strings(values: list[Any]) -> list[str]:
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in flat if item and isinstance(item, str)]


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def _fields(fields: dict[str, Any], name: str) -> dict[str, Any]:
    value = fields.get(name)
    return value if isinstance(value, dict) else {}
