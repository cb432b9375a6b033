"""Cursor's hook payloads and answers, as its documentation gives them."""

import re
from typing import Any

from recollect_client._hosts import payloads
from recollect_client._hosts.payloads import fields_of, objects, output_text, strings, text_of
from recollect_client._shared import events
from recollect_client._shared.events import Activity, Answer, HostEvent

_CONTEXT_EVENTS = ("sessionStart", "postToolUse")
# A tool's name does not say which server has it.
_OWN_TOOL = re.compile(r"MCP:(?:memory|workspace|page|skills|source|coordination|mcp)[._]\w+")
# Any other tool may bring outside content.
_LOCAL_TOOLS = ("Grep", "Glob", "Delete", "Task")
_PATH_ARGUMENTS = ("file_path", "path", "glob")


def parse_event(payload: dict[str, Any]) -> HostEvent | None:
    session_id = text_of(payload, "conversation_id") or text_of(payload, "session_id")
    # The user's hooks run in Cursor's own folder, which says nothing of the session.
    roots = [_native_path(root) for root in strings([payload.get("workspace_roots")])]
    if not (session_id and roots and (activities := _activities(payload))):
        return None
    name = payload["hook_event_name"]
    is_complete = payload.get("status") == "completed" and not payload.get("loop_count")
    return HostEvent(
        session_id,
        _native_path(text_of(payload, "cwd")) or roots[0],
        roots[0],
        activities,
        is_prompt=name == "beforeSubmitPrompt",
        may_continue=name == "stop" and is_complete,
        may_be_headless=True,
        takes_context=name in _CONTEXT_EVENTS,
    )


def format_answer(payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
    name, context = payload["hook_event_name"], payloads.with_skill_list(answer)
    if name == "beforeSubmitPrompt":
        return {"continue": True}
    if answer.checkpoint:
        return {"followup_message": answer.checkpoint}
    return {"additional_context": context} if context and name in _CONTEXT_EVENTS else {}


def skills_folder(project_folder: str) -> str:
    return payloads.agents_skills_folder(project_folder)


def other_skills_folders(project_folder: str) -> list[str]:
    return payloads.skills_folders_in(project_folder, ".cursor", ".claude", ".codex", ".agents")


def _activities(payload: dict[str, Any]) -> list[Activity]:
    match payload.get("hook_event_name"):
        case "sessionStart":
            return [events.SessionStart("startup")]
        case "preCompact":
            return [events.SessionStart("compact")]
        case "beforeSubmitPrompt":
            return payloads.prompt_of(text_of(payload, "prompt"))
        case "postToolUse" | "postToolUseFailure" as name:
            return _tool_use(payload, ok=name == "postToolUse")
        case "afterFileEdit":
            path = text_of(payload, "file_path")
            return [
                events.Edit(path, text_of(edit, "old_string"), text_of(edit, "new_string"), "")
                for edit in objects(payload.get("edits"))
            ]
        # The reply and the end of its turn come apart.
        case "afterAgentResponse":
            return [events.Reply(text_of(payload, "text"), interim=True)]
        case "stop":
            return [events.Reply("")]
        case "sessionEnd":
            return [events.SessionEnd(), events.Unload()]
    return []


def _tool_use(payload: dict[str, Any], *, ok: bool) -> list[Activity]:
    tool, report = text_of(payload, "tool_name"), text_of(payload, "tool_output")
    arguments = fields_of(payload, "tool_input") or payloads.object_in(
        text_of(payload, "tool_input")
    )
    result = payloads.object_in(report)
    ok = ok and not result.get("isError")
    if _OWN_TOOL.fullmatch(tool):
        is_save = ok and payloads.is_saving(tool, ("MCP:",))
        return [payloads.save_of(tool, arguments, result)] if is_save else []
    if tool == "Shell":
        return [_command(text_of(arguments, "command"), payload, result)]
    paths = strings([arguments.get(name) for name in _PATH_ARGUMENTS])
    if tool in ("Read", "Write"):
        if paths and not ok:
            return [payloads.failed_file_call(tool, paths)]
        # `afterFileEdit` reports what was written.
        return [events.Read(paths[0])] if paths and tool == "Read" else []
    output = text_of(payload, "error_message") or output_text(result or report)
    remote = tool not in _LOCAL_TOOLS
    call = events.ToolCall(tool, payloads.as_json(arguments), output, ok, remote, paths)
    return [call] if tool else []


def _command(command: str, payload: dict[str, Any], result: dict[str, Any]) -> events.Command:
    if isinstance(code := result.get("exitCode"), int):
        output = "\n".join(strings([result.get(name) for name in ("stdout", "output", "stderr")]))
        return events.Command(command, output, code == 0, code, finished=True)
    has_failed = payload.get("failure_type") == "error" and not payload.get("is_interrupt")
    output = text_of(payload, "error_message") or text_of(payload, "tool_output")
    return events.Command(command, output, ok=False, exit_code=None, finished=has_failed)


def _native_path(path: str) -> str:
    """Drop the slash that a URI's path has before a Windows drive."""
    return re.sub(r"\A/(?=[A-Za-z]:)", "", path)
