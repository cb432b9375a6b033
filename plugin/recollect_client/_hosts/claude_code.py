"""Claude Code's hook payloads and answers."""

import os

from recollect_client._activity import (
    Activity,
    Answer,
    Command,
    Edit,
    HostEvent,
    Read,
    Reply,
    SessionEnd,
    ToolCall,
    Unload,
)
from recollect_client._errors import Ignoring
from recollect_client._hosts.payloads import (
    as_json,
    fields_of,
    hook_output,
    output_text,
    prompt_of,
    session_start,
    strings,
    text_of,
)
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
    session_id, activities = text_of(payload, "session_id"), _activities(payload)
    if not (session_id and activities):
        return None
    return HostEvent(
        session_id,
        text_of(payload, "cwd") or os.getcwd(),
        os.environ.get("CLAUDE_PROJECT_DIR"),
        activities,
        in_subagent=bool(payload.get("agent_id")),
    )


def format_answer(payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
    # Later in a session the flag does nothing, and the host's own watcher finds the change.
    if answer.skills and payload["hook_event_name"] == "SessionStart":
        return hook_output(payload, answer, reloadSkills=True)
    return hook_output(payload, answer)


def skills_folder(project_folder: str) -> str:
    return os.path.join(project_folder, ".claude", "skills")


def other_skills_folders(project_folder: str) -> list[str]:
    return [os.path.join(home_folder(), "skills")]


def home_folder() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def _activities(payload: dict[str, Any]) -> list[Activity]:
    match payload.get("hook_event_name"):
        case "SessionStart":
            return [session_start(payload)]
        case "UserPromptSubmit":
            prompt = text_of(payload, "prompt")
            # The host reports on background work through a prompt. Those are not the user's words.
            return [] if prompt.startswith("<task-notification>") else prompt_of(prompt)
        case "PostToolUse" | "PostToolUseFailure" as name:
            use = tool_use(payload, ok=name == "PostToolUse")
            return [use] if use else []
        case "Stop":
            return [Reply(text_of(payload, "last_assistant_message"))]
        case "SessionEnd":
            return [SessionEnd(), Unload()]
    return []


def tool_use(payload: dict[str, Any], *, ok: bool) -> Activity | None:
    tool = text_of(payload, "tool_name")
    arguments = fields_of(payload, "tool_input")
    is_own_skill = tool == "Skill" and text_of(arguments, "skill").startswith("recollect:")
    if not tool or tool in _IGNORED_TOOLS or tool.startswith(_OWN_TOOL_PREFIXES) or is_own_skill:
        return None
    if tool in _SHELL_TOOLS:
        return _successful_command(payload) if ok else _failed_command(payload)
    paths = strings([arguments.get(name) for name in _PATH_ARGUMENTS])
    if tool == "Read" or tool in _EDIT_TOOLS:
        if not paths:
            return None
        if not ok:
            # The arguments and the error both quote the file.
            return ToolCall(tool, "", "", ok=False, remote=False, paths=paths)
        return Read(paths[0]) if tool == "Read" else _edit(paths[0], payload)
    output = output_text(payload.get("tool_response" if ok else "error"))
    remote = tool.startswith(_REMOTE_TOOL_PREFIXES)
    return ToolCall(tool, as_json(arguments), output, ok, remote, paths)


def _successful_command(payload: dict[str, Any]) -> Command:
    arguments, response = fields_of(payload, "tool_input"), fields_of(payload, "tool_response")
    streams = [] if response.get("isImage") else [_whole_stdout(response)]
    output = "\n".join(filter(None, [*streams, text_of(response, "stderr")]))
    interrupted = bool(response.get("interrupted"))
    in_background = arguments.get("run_in_background") or response.get("backgroundTaskId")
    # The host counts some other exit codes as success, such as grep's 1, and then explains them.
    exit_code = None if response.get("returnCodeInterpretation") else 0
    finished = not (interrupted or in_background)
    return Command(text_of(arguments, "command"), output, not interrupted, exit_code, finished)


def _whole_stdout(response: dict[str, Any]) -> str:
    """Of a long output the payload holds only the head. The host saves the whole in a file."""
    if path := text_of(response, "persistedOutputPath"):
        with Ignoring(OSError):
            if os.path.getsize(path) <= _LARGEST_SAVED_OUTPUT:
                with open(path, encoding="utf-8", errors="replace") as file:
                    return file.read()
    return text_of(response, "stdout")


def _failed_command(payload: dict[str, Any]) -> Command:
    command, error = text_of(fields_of(payload, "tool_input"), "command"), text_of(payload, "error")
    # With no exit code, the command was refused or never started.
    if not (exit_line := _EXIT_CODE.match(error)):
        return Command(command, error, ok=False, exit_code=None, finished=False)
    output = error[exit_line.end() :]
    finished = not (payload.get("is_interrupt") or output.startswith("Command timed out"))
    return Command(command, output, ok=False, exit_code=int(exit_line[1]), finished=finished)


def _edit(path: str, payload: dict[str, Any]) -> Edit:
    arguments, response = fields_of(payload, "tool_input"), fields_of(payload, "tool_response")
    hunks = response.get("structuredPatch") or []
    if lines := [line for hunk in hunks for line in hunk["lines"]]:
        before = "\n".join(line[1:] for line in lines if line.startswith("-"))
        after = "\n".join(line[1:] for line in lines if line.startswith("+"))
    else:
        before = text_of(arguments, "old_string")
        after = "".join(
            text_of(arguments, name) for name in ("new_string", "content", "new_source")
        )
    return Edit(path, before, after, original=text_of(response, "originalFile"))
