"""Codex's hook payloads and answers."""

import os
import time

from recollect_client import _quick_json as json
from recollect_client._activity import (
    Activity,
    Answer,
    Command,
    HostEvent,
    InstalledSkill,
    Read,
    Reply,
    SessionEnd,
    ToolCall,
    Unload,
)
from recollect_client._errors import Ignoring
from recollect_client._hosts.patches import edits_of_patch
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
from recollect_client._typing import Any

HOOK_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd")

# `write_stdin` replays a command's output without the command.
_IGNORED_TOOLS = ("write_stdin", "tool_search", "update_plan", "exec", "wait")
_REMOTE_TOOL_PREFIXES = ("mcp__", "web", "list_mcp_", "read_mcp_")
# The host writes a command's row as it starts the hook, so the row may be a moment late.
_LOOKS = ((0, 256 * 1024), (0.03, 8 * 1024 * 1024), (0.15, 8 * 1024 * 1024))
_SKILL_LIST_BYTES = 8000


def parse_event(payload: dict[str, Any]) -> HostEvent | None:
    session_id, activities = text_of(payload, "session_id"), _activities(payload)
    if not (session_id and activities):
        return None
    folder = text_of(payload, "cwd") or os.getcwd()
    return HostEvent(session_id, folder, None, activities, bool(payload.get("agent_id")))


def format_answer(payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
    context = "\n".join(filter(None, [answer.context, _skill_list(answer.skills or [])]))
    return hook_output(payload, answer._replace(context=context))


def skills_folder(project_folder: str) -> str:
    return os.path.join(project_folder, ".agents", "skills")


def other_skills_folders(project_folder: str) -> list[str]:
    return [os.path.expanduser("~/.agents/skills"), os.path.join(home_folder(), "skills")]


def home_folder() -> str:
    return os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")


def command_activities(command: str, item: dict[str, Any]) -> list[Activity]:
    """For a transcript's `CommandExecution`. Codex reads files by commands, and says which."""
    output, exit_code = text_of(item, "aggregated_output"), item.get("exit_code")
    # 124 is how the host reports a timeout.
    if not isinstance(exit_code, int) or exit_code < 0 or exit_code == 124:
        return [Command(command, output, ok=False, exit_code=None, finished=False)]
    steps = [step for step in item.get("parsed_cmd") or () if isinstance(step, dict)]
    # A search that finds nothing exits 1, and that is no failure.
    is_search = bool(steps) and all(step.get("type") == "search" for step in steps)
    ok = exit_code == 0 or (is_search and exit_code == 1)
    read = strings([step.get("path") for step in steps if ok and step.get("type") == "read"])
    reads: list[Activity] = [Read(os.path.join(_folder_of(item), path)) for path in read]
    if reads and len(reads) == len(steps):
        return reads
    return [Command(command, output, ok, exit_code, finished=True), *reads]


def tool_call(
    tool: str, arguments: dict[str, Any], response: object, *, ok: bool
) -> list[Activity]:
    if not tool or tool in _IGNORED_TOOLS or tool.startswith("mcp__recollect__"):
        return []
    ok = ok and not (isinstance(response, dict) and response.get("isError"))
    paths = strings([arguments.get("path"), arguments.get("paths")])
    remote = tool.startswith(_REMOTE_TOOL_PREFIXES)
    return [ToolCall(tool, as_json(arguments), output_text(response), ok, remote, paths)]


def _activities(payload: dict[str, Any]) -> list[Activity]:
    # A subagent's prompt is another agent's words.
    match payload.get("hook_event_name"):
        case "SessionStart":
            return [session_start(payload)]
        case "UserPromptSubmit" if not payload.get("agent_id"):
            return prompt_of(text_of(payload, "prompt"))
        case "PostToolUse":
            return _tool_activities(payload)
        case "Stop":
            return [Reply(text_of(payload, "last_assistant_message"))]
        case "SessionEnd":
            return [SessionEnd(), Unload()]
    return []


def _tool_activities(payload: dict[str, Any]) -> list[Activity]:
    tool, arguments = text_of(payload, "tool_name"), fields_of(payload, "tool_input")
    response = payload.get("tool_response")
    if tool == "Bash":
        # The payload does not say whether the command failed.
        item = _find_item(text_of(payload, "transcript_path"), text_of(payload, "tool_use_id"))
        item = {"aggregated_output": output_text(response)} | item
        return command_activities(text_of(arguments, "command"), item)
    if tool == "apply_patch":
        was_applied = "Success. Updated" in output_text(response)
        is_here = not payload.get("tool_target_is_remote")
        return edits_of_patch(text_of(arguments, "command")) if was_applied and is_here else []
    return tool_call(tool, arguments, response, ok=True)


def _find_item(transcript: str, call_id: str) -> dict[str, Any]:
    for pause, size in _LOOKS if call_id and os.path.isfile(transcript) else ():
        time.sleep(pause)
        with open(transcript, "rb") as file:
            file.seek(max(0, os.path.getsize(transcript) - size))
            lines = [line for line in file if call_id.encode() in line]
        for line in reversed(lines):
            with Ignoring(ValueError):
                match json.loads(line):
                    case {"payload": {"type": "item_completed", "item": dict(item)}}:
                        if item.get("id") == call_id:
                            return item
    return {}


def _folder_of(item: dict[str, Any]) -> str:
    folder = text_of(item, "cwd")
    if not folder.startswith("file://"):
        return folder
    from urllib.parse import unquote

    path = unquote(folder.removeprefix("file://"))
    return path.removeprefix("/") if path[2:3] == ":" else path


def _skill_list(skills: list[InstalledSkill]) -> str:
    """Codex lists a new skill only from the next prompt on, and then without its description."""
    lines, room = [], _SKILL_LIST_BYTES
    for name, description, path in skills:
        line = f"- {name}: {' '.join(description.split())[:300]} ({path})".replace("<", "&lt;")
        if (room := room - len(line.encode())) < 0:
            lines.append("skills.list shows the rest.")
            break
        lines.append(line)
    opening = "Your team's skills. When one fits the work, read its file and follow it."
    return (
        "\n".join(["<recollect-skills>", opening, *lines, "</recollect-skills>"]) if lines else ""
    )
