"""Claude Code's hook payloads and answers."""

import json
import os
import re
from contextlib import suppress
from typing import Any

from recollect_client._hosts import payloads
from recollect_client._hosts.claude_code import HOST
from recollect_client._hosts.payloads import fields_of, objects, output_text, strings, text_of
from recollect_client._shared import events
from recollect_client._shared.authorship import without_surroundings
from recollect_client._shared.events import Activity, Answer, HostEvent

ROW_MARKERS = (b'"assistant"', b'"userFeedback"', b'"user_')
PLAN_TOOL = "ExitPlanMode"

_OWN_TOOL_PREFIXES = ("mcp__plugin_recollect_", "mcp__recollect__")
_REMOTE_TOOL_PREFIXES = ("mcp__", "WebFetch", "WebSearch", "ListMcpResources", "ReadMcpResource")
_SHELL_TOOLS = ("Bash", "PowerShell")
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
# ToolSearch lists tool schemas. The others replay a command's output without the command, so
# there is no telling whether it printed a credential file.
_IGNORED_TOOLS = ("ToolSearch", "BashOutput", "TaskOutput")
_SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
# A loop that has no prompt of its own is woken by one of the host's.
_LOOP_TICKS = ("# Autonomous loop ", "# /loop tick")
_PATH_ARGUMENTS = ("file_path", "notebook_path", "path", "paths", "glob")
_LARGEST_SAVED_OUTPUT = 32 * 1024 * 1024
_EXIT_CODE = re.compile(r"Exit code (-?\d{1,9})\n?")


def parse_event(payload: dict[str, Any]) -> HostEvent | None:
    if _is_another_hosts(payload):
        return None
    if not (event := payloads.common_event(payload, _activities(payload))):
        return None
    is_attended_stop = payload["hook_event_name"] == "Stop" and _is_attended()
    is_planning = payload.get("permission_mode") == "plan"
    return event._replace(
        project_folder=os.environ.get(HOST.project_variable),
        is_scheduled=text_of(payload, "prompt").startswith(_LOOP_TICKS),
        schedules=tuple(text_of(task, "prompt") for task in _scheduled_tasks(payload)),
        may_continue=is_attended_stop and not (is_planning or payload.get("stop_hook_active")),
    )


def format_answer(payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
    if not _is_attended():
        answer = answer._replace(summary="")
    if answer.checkpoint:
        # The host shows a `decision` of "block" as a hook's error, and this as a hook's message.
        return payloads.hook_output(payload, answer._replace(context=answer.checkpoint))
    # Later in a session the flag does nothing, and the host's own watcher finds the change.
    if answer.skills and payload["hook_event_name"] == "SessionStart":
        return payloads.hook_output(payload, answer, reloadSkills=True)
    return payloads.hook_output(payload, answer)


def skills_folder(project_folder: str) -> str:
    return os.path.join(project_folder, ".claude", "skills")


def other_skills_folders(project_folder: str) -> list[str]:
    return [os.path.join(home_folder(), "skills")]


def home_folder() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def row_activities(row: dict[str, Any]) -> list[Activity]:
    """Return what a row of the live transcript says and no hook reports."""
    if any(map(row.get, ("isMeta", "isSidechain", "isApiErrorMessage"))):
        return []
    message = fields_of(row, "message")
    blocks = objects(message.get("content"))
    match row:
        # The Stop hook reports the reply that ends a turn.
        case {"type": "assistant"} if message.get("stop_reason") != "end_turn":
            return [events.Reply(text, interim=True) for text in map(_text_or_plan, blocks) if text]
        case {"type": "user", "userFeedback": str(feedback)}:
            return [events.Prompt(feedback)]
        # What the user adds to an approval stands beside the tool's result.
        case {"type": "user", "permissionDecision": {"decision": "accept", "source": str(source)}}:
            texts = [text_of(block, "text") for block in blocks if source.startswith("user")]
            return [events.Prompt(text) for text in map(without_surroundings, texts) if text]
    return []


def _text_or_plan(block: dict[str, Any]) -> str:
    if block.get("name") == PLAN_TOOL:
        return text_of(fields_of(block, "input"), "plan")
    return text_of(block, "text")


def _activities(payload: dict[str, Any]) -> list[Activity]:
    match payload.get("hook_event_name"):
        case "PostToolUse" if payloads.is_saving(text_of(payload, "tool_name"), _OWN_TOOL_PREFIXES):
            arguments = fields_of(payload, "tool_input")
            return [payloads.save_of(payload["tool_name"], arguments, payload.get("tool_response"))]
        # The transcript has the plan, also when the user turns it down and no hook fires.
        case "PostToolUse" if payload.get("tool_name") == PLAN_TOOL:
            return []
        case "PostToolUse" | "PostToolUseFailure" as name:
            return tool_activities(payload, ok=name == "PostToolUse")
    return payloads.common_activities(payload)


def _is_another_hosts(payload: dict[str, Any]) -> bool:
    """Return whether the payload comes from a host that borrows Claude Code's hooks or plugins.

    Cursor names itself. The others stamp their payloads, and keep their transcripts elsewhere.
    """
    is_own_transcript = text_of(payload, "transcript_path").startswith(home_folder())
    return "cursor_version" in payload or ("timestamp" in payload and not is_own_transcript)


def _is_attended() -> bool:
    """Return whether a person is present, which is known only of the terminal interface.

    `claude -p` changes an inherited "cli" to "sdk-cli", but keeps an editor's entry point.
    """
    return (
        os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "cli"
        and os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "0"
    )


def _scheduled_tasks(payload: dict[str, Any]) -> list[dict[str, Any]]:
    if payload.get("tool_name") in _SCHEDULING_TOOLS:
        return [fields_of(payload, "tool_input")]
    if payload["hook_event_name"] == "SessionStart":
        # These outlast their session, which may have run before the folder was connected.
        project = os.environ.get(HOST.project_variable) or text_of(payload, "cwd")
        path = os.path.join(project, ".claude", "scheduled_tasks.json")
        with suppress(OSError, ValueError, RecursionError):
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    stored = json.load(file)
                return objects(isinstance(stored, dict) and stored.get("tasks"))
    return objects(payload.get("session_crons"))


def tool_activities(payload: dict[str, Any], *, ok: bool) -> list[Activity]:
    """Return a tool call's activities. Some tools carry the agent's or the user's own words."""
    tool, response = payload.get("tool_name"), fields_of(payload, "tool_response")
    if ok and tool == "AskUserQuestion":
        questions = objects(response.get("questions"))
        asked = [payloads.question_and_answers(q, _answers(q, response)) for q in questions]
        return [part for parts in asked for part in parts]
    if ok and tool in _SCHEDULING_TOOLS:
        return [events.Reply(text_of(fields_of(payload, "tool_input"), "prompt"), interim=True)]
    return [use] if (use := _tool_use(payload, ok=ok)) else []


def _answers(question: dict[str, Any], response: dict[str, Any]) -> list[str]:
    """Split an answer, in which the host joins ticked options and typed text with commas."""
    asked = text_of(question, "question")
    rest, chosen = text_of(fields_of(response, "answers"), asked), []
    options = objects(question.get("options")) if question.get("multiSelect") else []
    starts = [f"{text_of(option, 'label')}, " for option in options]
    while start := next(filter(rest.startswith, starts), ""):
        chosen.append(start.removesuffix(", "))
        rest = rest.removeprefix(start)
    notes = text_of(fields_of(fields_of(response, "annotations"), asked), "notes")
    return strings([*chosen, rest, notes])


def _tool_use(payload: dict[str, Any], *, ok: bool) -> Activity | None:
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
            return payloads.failed_file_call(tool, paths)
        return events.Read(paths[0]) if tool == "Read" else _edit(paths[0], payload)
    output = output_text(payload.get("tool_response" if ok else "error"))
    remote = tool.startswith(_REMOTE_TOOL_PREFIXES)
    return events.ToolCall(tool, payloads.as_json(arguments), output, ok, remote, paths)


def _successful_command(payload: dict[str, Any]) -> events.Command:
    arguments, response = fields_of(payload, "tool_input"), fields_of(payload, "tool_response")
    streams = [] if response.get("isImage") else [_whole_stdout(response)]
    output = "\n".join(filter(None, [*streams, text_of(response, "stderr")]))
    interrupted = bool(response.get("interrupted"))
    in_background = arguments.get("run_in_background") or response.get("backgroundTaskId")
    # The host counts some other exit codes as success, such as grep's 1, and then explains them.
    exit_code = None if response.get("returnCodeInterpretation") else 0
    command, finished = text_of(arguments, "command"), not (interrupted or in_background)
    return events.Command(command, output, not interrupted, exit_code, finished)


def _whole_stdout(response: dict[str, Any]) -> str:
    """Return a command's output. A long one is cut in the payload, and saved whole in a file."""
    if path := text_of(response, "persistedOutputPath"):
        with suppress(OSError):
            if os.path.getsize(path) <= _LARGEST_SAVED_OUTPUT:
                with open(path, encoding="utf-8", errors="replace") as file:
                    return file.read()
    return text_of(response, "stdout")


def _failed_command(payload: dict[str, Any]) -> events.Command:
    command, error = text_of(fields_of(payload, "tool_input"), "command"), text_of(payload, "error")
    # With no exit code, the command was refused or never started.
    if not (exit_line := _EXIT_CODE.match(error)):
        return events.Command(command, error, ok=False, exit_code=None, finished=False)
    output = error[exit_line.end() :]
    finished = not (payload.get("is_interrupt") or output.startswith("Command timed out"))
    return events.Command(command, output, ok=False, exit_code=int(exit_line[1]), finished=finished)


def _edit(path: str, payload: dict[str, Any]) -> events.Edit:
    arguments, response = fields_of(payload, "tool_input"), fields_of(payload, "tool_response")
    hunks, original = response.get("structuredPatch") or [], text_of(response, "originalFile")
    if lines := [line for hunk in hunks for line in hunk["lines"]]:
        return payloads.edit_of_lines(path, lines)._replace(original=original)
    after = "".join(text_of(arguments, name) for name in ("new_string", "content", "new_source"))
    return events.Edit(path, text_of(arguments, "old_string"), after, original)
