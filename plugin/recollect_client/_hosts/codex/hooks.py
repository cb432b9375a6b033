"""Codex's hook payloads and answers."""

import mmap
import os
import time
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from recollect_client._hosts import payloads
from recollect_client._hosts.payloads import fields_of, objects, output_text, strings, text_of
from recollect_client._shared import events
from recollect_client._shared.events import Activity, Answer, HostEvent

ROW_MARKERS = (b'"AgentMessage"', b'"Plan"')

_OWN_TOOL_PREFIXES = ("mcp__recollect__",)
# `write_stdin` replays a command's output without the command.
_IGNORED_TOOLS = ("write_stdin", "tool_search", "update_plan", "exec", "wait")
_REMOTE_TOOL_PREFIXES = ("mcp__", "web", "list_mcp_", "read_mcp_")
# The host writes a command's row as it starts the hook, so the row may be a moment late.
# Each search waits so many seconds, and then reads so many bytes from the end.
_ROW_SEARCHES = ((0, 256 * 1024), (0.03, 8 * 1024 * 1024), (0.15, 8 * 1024 * 1024))


def parse_event(payload: dict[str, Any]) -> HostEvent | None:
    if not (event := payloads.common_event(payload, _activities(payload))):
        return None
    start = _users_turn(event.transcript) if payload["hook_event_name"] == "Stop" else {}
    is_planning = start.get("collaboration_mode_kind") == "plan"
    is_current = bool(start) and start["turn_id"] == payload.get("turn_id")
    may_continue = is_current and not (is_planning or payload.get("stop_hook_active"))
    return event._replace(may_continue=may_continue)


def format_answer(payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
    if answer.summary and not _users_turn(text_of(payload, "transcript_path")):
        answer = answer._replace(summary="")
    if answer.checkpoint:
        return payloads.hook_output(payload, answer) | payloads.continuation(answer)
    # Codex would list the skills only from the next prompt on, and without descriptions.
    return payloads.hook_output(payload, answer._replace(context=payloads.with_skill_list(answer)))


def skills_folder(project_folder: str) -> str:
    return payloads.agents_skills_folder(project_folder)


def other_skills_folders(project_folder: str) -> list[str]:
    return [os.path.expanduser("~/.agents/skills"), os.path.join(home_folder(), "skills")]


def home_folder() -> str:
    return os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")


def row_activities(row: dict[str, Any]) -> list[Activity]:
    """Return what a row of the live transcript says and no hook reports."""
    match row:
        case {"payload": {"type": "item_completed", "item": {"type": "Plan", "text": str(plan)}}}:
            return [events.Reply(plan, interim=True)]
        case {"payload": {"type": "item_completed", "item": {"type": "AgentMessage"} as item}}:
            text = "\n".join(text_of(block, "text") for block in objects(item.get("content")))
            return [events.Reply(text, interim=True)]
    return []


def command_activities(command: str, item: dict[str, Any]) -> list[Activity]:
    """Translate a transcript's `CommandExecution`, which also says what files it read."""
    output, exit_code = text_of(item, "aggregated_output"), item.get("exit_code")
    # 124 is how the host reports a timeout.
    if not isinstance(exit_code, int) or exit_code < 0 or exit_code == 124:
        return [events.Command(command, output, ok=False, exit_code=None, finished=False)]
    steps = [step for step in item.get("parsed_cmd") or () if isinstance(step, dict)]
    # A search that finds nothing exits 1, and that is no failure.
    is_search = bool(steps) and all(step.get("type") == "search" for step in steps)
    ok = exit_code == 0 or (is_search and exit_code == 1)
    read = strings([step.get("path") for step in steps if ok and step.get("type") == "read"])
    reads: list[Activity] = [events.Read(os.path.join(_folder_of(item), path)) for path in read]
    if reads and len(reads) == len(steps):
        return reads
    return [events.Command(command, output, ok, exit_code, finished=True), *reads]


def tool_call(
    tool: str, arguments: dict[str, Any], response: object, *, ok: bool
) -> list[Activity]:
    if not tool or tool in _IGNORED_TOOLS or tool.startswith(_OWN_TOOL_PREFIXES):
        return []
    if tool == "request_user_input":
        return _questions_and_answers(objects(arguments.get("questions")), output_text(response))
    ok = ok and not (isinstance(response, dict) and response.get("isError"))
    paths = strings([arguments.get("path"), arguments.get("paths")])
    remote = tool.startswith(_REMOTE_TOOL_PREFIXES)
    output = output_text(response)
    return [events.ToolCall(tool, payloads.as_json(arguments), output, ok, remote, paths)]


def _activities(payload: dict[str, Any]) -> list[Activity]:
    match payload.get("hook_event_name"):
        case "UserPromptSubmit" if payload.get("agent_id"):
            return []  # A subagent's prompt is another agent's words.
        case "PostToolUse":
            return _tool_activities(payload)
    return payloads.common_activities(payload)


def _tool_activities(payload: dict[str, Any]) -> list[Activity]:
    tool, arguments = text_of(payload, "tool_name"), fields_of(payload, "tool_input")
    response = payload.get("tool_response")
    if payloads.is_saving(tool, _OWN_TOOL_PREFIXES):
        has_failed = fields_of(payload, "tool_response").get("isError")
        return [] if has_failed else [payloads.save_of(tool, arguments, response)]
    if tool == "Bash":
        # The payload does not say whether the command failed.
        item = _find_item(text_of(payload, "transcript_path"), text_of(payload, "tool_use_id"))
        item = {"aggregated_output": output_text(response)} | item
        return command_activities(text_of(arguments, "command"), item)
    if tool == "apply_patch":
        was_applied = "Success. Updated" in output_text(response)
        is_here, patch = not payload.get("tool_target_is_remote"), text_of(arguments, "command")
        return payloads.edits_of_patch(patch) if was_applied and is_here else []
    return tool_call(tool, arguments, response, ok=True)


def _questions_and_answers(questions: list[dict[str, Any]], response: str) -> list[Activity]:
    answers = fields_of(payloads.object_in(response), "answers")
    activities: list[Activity] = []
    for question in questions:
        given = strings([fields_of(answers, text_of(question, "id")).get("answers")])
        words = [] if question.get("isSecret") else given
        words = [each.removeprefix("user_note: ") for each in words]
        activities += payloads.question_and_answers(question, words)
    return activities


def _users_turn(transcript: str) -> dict[str, Any]:
    """Return the latest turn's first row, if that says that the user began it.

    The session's `source` does not: `codex exec resume` keeps that of the terminal interface.
    """
    with (
        suppress(OSError, ValueError),
        open(transcript, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as rows,
    ):
        position = len(rows)  # From the end, to read no earlier turn.
        while (position := rows.rfind(b'"task_started"', 0, position)) >= 0:
            rows.seek(rows.rfind(b"\n", 0, position) + 1)
            match payloads.object_in(rows.readline()):
                case {"type": "event_msg", "payload": {"type": "task_started"} as start}:
                    trigger = fields_of(start, "turn_attribution").get("turn_trigger")
                    return dict(start) if trigger == "user" and "turn_id" in start else {}
    return {}


def _find_item(transcript: str, call_id: str) -> dict[str, Any]:
    """Return the transcript's completed item for a call, or an empty one."""
    for pause, size in _ROW_SEARCHES if call_id and os.path.isfile(transcript) else ():
        time.sleep(pause)
        with open(transcript, "rb") as file:
            file.seek(max(0, os.path.getsize(transcript) - size))
            lines = [line for line in file if call_id.encode() in line]
        for line in reversed(lines):
            match payloads.object_in(line):
                case {"payload": {"type": "item_completed", "item": dict(item)}}:
                    if item.get("id") == call_id:
                        return item
    return {}


def _folder_of(item: dict[str, Any]) -> str:
    folder = text_of(item, "cwd")
    if not folder.startswith("file://"):
        return folder
    path = unquote(folder.removeprefix("file://"))
    return path.removeprefix("/") if path[2:3] == ":" else path
