"""GitHub Copilot CLI's hook payloads and answers.

A hook that is set up as `SessionStart` gets the format that hosts share. One that is set up as
`sessionStart` gets the same fields in camel case, and no name for the event.
"""

import os
import re
import time
from datetime import UTC, datetime
from typing import Any

from recollect_client._hosts import payloads
from recollect_client._hosts.payloads import fields_of, strings, text_of
from recollect_client._hosts.transcripts import last_rows
from recollect_client._shared import events
from recollect_client._shared.events import Activity, Answer, HostEvent

ROW_MARKERS = (b'"assistant.message"',)

# The field by which each event is known in camel case.
_TELLING_FIELDS = {
    "toolResult": "PostToolUse",
    "error": "PostToolUseFailure",
    "stopReason": "Stop",
    "prompt": "UserPromptSubmit",
    "source": "SessionStart",
    "reason": "SessionEnd",
    "trigger": "PreCompact",
}
_OWN_TOOL_PREFIXES = ("recollect-",)
# Hooks get Claude Code's names for some tools, and transcripts have the host's own.
_TOOL_NAMES = {
    "Bash": "bash",
    "Read": "view",
    "Write": "create",
    "Edit": "edit",
    "Grep": "grep",
    "Glob": "glob",
    "Agent": "task",
    "AskUserQuestion": "ask_user",
    "TodoWrite": "update_todo",
}
# Any other tool may bring outside content.
_LOCAL_TOOLS = ("grep", "rg", "glob", "lsp", "task", "read_agent")
_FILE_TOOLS = ("view", "create", "edit", "apply_patch")
# These hold no result, or other sessions' text, or a command's output without the command.
_IGNORED_TOOLS = re.compile(
    r"sql|session_store_sql|update_todo|report_intent|tool_search\w*"
    r"|(?:read|write|stop|list)_(?:bash|powershell)"
)
# The argument in which each of these tools carries the agent's own words.
_SPEAKING_TOOLS = {"task_complete": "summary", "exit_plan_mode": "summary"}
_AUTOPILOT = "You have not yet marked the task as complete"
# A skill that is run as a command arrives as its whole body, which ends with what the user added.
_INVOKED_SKILL = re.compile(r'The user explicitly invoked the "(/[^"]+)" skill\.')
_EXIT_LINE = re.compile(r"\n?<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,9})>\s*\Z")
_ANSWER = re.compile(r"User (?:selected|responded): (.*)", re.DOTALL)
# The host writes its transcript about a tenth of a second late.
_ROW_SECONDS = 0.8


def parse_event(payload: dict[str, Any]) -> HostEvent | None:
    payload = _in_shared_format(payload) if "session_id" not in payload else payload
    if not (event := payloads.common_event(payload, _activities(payload))):
        return None
    name = payload["hook_event_name"]
    # A subagent has a session id of its own, and writes to its parent's transcript.
    session_id = text_of(payload, "parent_agent_id") or event.session_id
    return event._replace(
        session_id=session_id,
        transcript=event.transcript or transcript_of(session_id),
        is_prompt=event.is_prompt and not event.in_subagent,
        schedules=_schedules(payload),
        may_continue=name == "Stop" and not payload.get("stop_hook_active"),
        may_be_headless=True,
        takes_context=name != "PreCompact",
        # It runs the hooks of a start and of the first prompt at once, and either may be first.
        briefs_at_prompt=True,
    )


def format_answer(payload: dict[str, Any], answer: Answer) -> list[dict[str, Any]]:
    message, context = payloads.message_of(answer), payloads.with_skill_list(answer)
    shown = {"type": "progress", "message": message} if message else {}
    output = ({"additionalContext": context} if context else {}) | payloads.continuation(answer)
    return [line for line in (shown, output) if line]


def skills_folder(project_folder: str) -> str:
    return payloads.agents_skills_folder(project_folder)


def other_skills_folders(project_folder: str) -> list[str]:
    usual = payloads.skills_folders_in(project_folder, ".github", ".claude", ".agents")
    return [*usual, os.path.join(home_folder(), "skills")]


def home_folder() -> str:
    return os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")


def transcript_of(session_id: str) -> str:
    return os.path.join(home_folder(), "session-state", session_id, "events.jsonl")


def row_activities(row: dict[str, Any]) -> list[Activity]:
    """Return what the main agent says in a row of the transcript."""
    is_own = row.get("type") == "assistant.message" and not row.get("agentId")
    text = text_of(fields_of(row, "data"), "content")
    return [events.Reply(text, interim=True)] if is_own and text else []


def prompt_activities(prompt: str) -> list[Activity]:
    if skill := _INVOKED_SKILL.match(prompt):
        _, has_arguments, rest = prompt.rpartition("\n\nARGUMENTS: ")
        arguments = rest.rpartition("</skill-context>")[0] if has_arguments else ""
        prompt = f"{skill[1]} {arguments}".strip()
    return [] if prompt.startswith(_AUTOPILOT) else payloads.prompt_of(prompt)


def tool_activities(tool: str, given: object, output: str, *, ok: bool) -> list[Activity]:
    """Translate a tool call. `given` is its arguments, or the text of a patch."""
    tool, arguments = _TOOL_NAMES.get(tool, tool), given if isinstance(given, dict) else {}
    if not tool or _IGNORED_TOOLS.fullmatch(tool) or tool.startswith(_OWN_TOOL_PREFIXES):
        return []
    if tool in ("bash", "powershell"):
        return [_command(text_of(arguments, "command"), output)]
    if tool == "skill":
        return payloads.skill_call(tool, arguments, ok=ok)
    if tool in _SPEAKING_TOOLS:
        return [events.Reply(text_of(arguments, _SPEAKING_TOOLS[tool]), interim=True)]
    if tool == "ask_user":
        return _question_and_answer(arguments, output)
    paths = strings([arguments.get(name) for name in ("path", "paths", "glob")])
    if tool not in _FILE_TOOLS:
        remote = tool not in _LOCAL_TOOLS
        return [events.ToolCall(tool, payloads.as_json(given), output, ok, remote, paths)]
    if not paths:
        patch = "".join(strings([given, arguments.get("input"), arguments.get("patch")]))
        return payloads.edits_of_patch(patch) if ok else []
    if not ok:
        return [payloads.failed_file_call(tool, paths)]
    if tool == "view":
        return [events.Read(paths[0])]
    after = text_of(arguments, "new_str") + text_of(arguments, "file_text")
    return [events.Edit(paths[0], text_of(arguments, "old_str"), after, original="")]


def _in_shared_format(payload: dict[str, Any]) -> dict[str, Any]:
    at = datetime.fromtimestamp(payload.get("timestamp", 0) / 1000, UTC)
    return _in_snake_case(payload) | {
        "hook_event_name": next(filter(None, map(_TELLING_FIELDS.get, payload)), ""),
        "timestamp": at.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "tool_input": payloads.object_in(text_of(payload, "toolArgs")) or payload.get("toolArgs"),
        "tool_result": _in_snake_case(fields_of(payload, "toolResult")),
    }


def _in_snake_case(fields: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("(?=[A-Z])", "_", name).lower(): value for name, value in fields.items()}


def _activities(payload: dict[str, Any]) -> list[Activity]:
    in_subagent = bool(payload.get("agent_id"))
    match payload.get("hook_event_name"):
        # A subagent's prompt is another agent's words, and the first hook that it runs.
        case "UserPromptSubmit" if in_subagent:
            return [events.SubagentStart()]
        case "UserPromptSubmit":
            return prompt_activities(text_of(payload, "prompt"))
        case "PostToolUse":
            output = text_of(fields_of(payload, "tool_result"), "text_result_for_llm")
            return _tool_use(payload, output, ok=True)
        case "PostToolUseFailure":
            return _tool_use(payload, text_of(payload, "error"), ok=False)
        case "Stop" if not in_subagent:
            return [events.Reply(_last_reply(payload))]
        case "PreCompact" if not in_subagent:
            return [events.SessionStart("compact")]
        case "SessionStart" | "SessionEnd" if not in_subagent:
            return payloads.common_activities(payload)
    return []


def _tool_use(payload: dict[str, Any], output: str, *, ok: bool) -> list[Activity]:
    tool = text_of(payload, "tool_name")
    if ok and payloads.is_saving(tool, _OWN_TOOL_PREFIXES):
        return [payloads.save_of(tool, fields_of(payload, "tool_input"), output)]
    return tool_activities(tool, payload.get("tool_input"), output, ok=ok)


def _schedules(payload: dict[str, Any]) -> tuple[str, ...]:
    is_scheduling = payload.get("tool_name") == "manage_schedule"
    return (text_of(fields_of(payload, "tool_input"), "prompt"),) if is_scheduling else ()


def _command(command: str, output: str) -> events.Command:
    # With no exit code, the command was refused or is still running.
    if not (ending := _EXIT_LINE.search(output)):
        return events.Command(command, output, ok=False, exit_code=None, finished=False)
    code = int(ending[1])
    return events.Command(command, output[: ending.start()], code == 0, code, finished=True)


def _question_and_answer(arguments: dict[str, Any], output: str) -> list[Activity]:
    options = [{"label": choice} for choice in strings([arguments.get("choices")])]
    asked = text_of(arguments, "question") or text_of(arguments, "message")
    answer = _ANSWER.match(output)
    answers = [answer[1]] if answer else []
    return payloads.question_and_answers({"question": asked, "options": options}, answers)


def _last_reply(payload: dict[str, Any]) -> str:
    """Return the reply that ended the turn, once the transcript has caught up with this hook."""
    path, stopped_at = text_of(payload, "transcript_path"), text_of(payload, "timestamp")
    deadline = time.monotonic() + _ROW_SECONDS
    while text_of(next(last_rows(path), {}), "timestamp") < stopped_at:
        if time.monotonic() > deadline:
            return ""
        time.sleep(0.02)
    for row in last_rows(path):
        if row.get("type") in ("assistant.message", "user.message") and not row.get("agentId"):
            data = fields_of(row, "data")
            is_reply = row["type"] == "assistant.message" and not data.get("toolRequests")
            return text_of(data, "content") if is_reply else ""
    return ""
