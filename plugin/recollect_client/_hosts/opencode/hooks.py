"""What `plugin.js` passes on: OpenCode's hooks as `input` and `output`, and its own `step`s."""

import os
from typing import Any

from recollect_client._hosts import payloads
from recollect_client._hosts.payloads import fields_of, objects, output_text, strings, text_of
from recollect_client._shared import events
from recollect_client._shared.events import Activity, Answer, HostEvent
from recollect_client._shared.files import client_path, file_key

# Any other tool is an MCP server's or a plugin's, and may bring outside content.
_LOCAL_TOOLS = ("glob", "grep", "list", "lsp", "task", "question")
_IGNORED_TOOLS = ("todowrite", "todoread", "invalid")
_FILE_TOOLS = ("read", "edit", "multiedit", "write")
_PATCH_TOOLS = ("apply_patch", "patch")
_OWN_TOOL_PREFIXES = ("recollect_",)
_REFUSAL = (
    "The user rejected permission to use this specific tool call with the following feedback: "
)
# Any other tool may word its own errors, and so could pass them off as a user's refusal.
_HOST_TOOLS = ("bash", "webfetch", *_LOCAL_TOOLS, *_FILE_TOOLS, *_PATCH_TOOLS)
# A skill that is run as a command arrives as its whole body, with this line.
_EXPANDED_SKILL = "\nBase directory for this skill: "


def parse_event(payload: dict[str, Any]) -> HostEvent | None:
    given = fields_of(payload, "input")
    event = fields_of(fields_of(given, "event"), "properties")
    session_id = (
        text_of(payload, "session") or text_of(given, "sessionID") or text_of(event, "sessionID")
    )
    instance_id, activities = text_of(payload, "instance"), _activities(payload)
    if not ((session_id or instance_id) and activities):
        return None
    return HostEvent(
        session_id,
        _folder(payload),
        None,
        activities,
        in_subagent=bool(payload.get("subagent")),
        subagent=text_of(payload, "subagent"),
        instance_id=instance_id,
        is_prompt=payload.get("step") == "command" or "parts" in fields_of(payload, "output"),
        may_continue=payload.get("attended") is True and payload.get("agent") != "plan",
    )


def format_answer(payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
    is_loading = payload.get("step") == "load"
    output = {
        "context": answer.context,
        "notice": answer.notice,
        "summary": answer.summary,
        "checkpoint": answer.checkpoint,
        "reload": answer.skills_changed and not is_loading,
        "skills": is_loading and skills_folder(os.path.realpath(_folder(payload))),
    }
    return {name: value for name, value in output.items() if value}


def skills_folder(project_folder: str) -> str:
    """Return a folder outside the project, since OpenCode reads any that a plugin names."""
    return client_path("skills", "opencode", file_key(project_folder))


def other_skills_folders(project_folder: str) -> list[str]:
    own = [os.path.join(project_folder, ".opencode"), config_folder()]
    borrowed = payloads.skills_folders_in(project_folder, ".claude", ".agents")
    return [os.path.join(folder, "skills") for folder in own] + borrowed


def config_folder() -> str:
    root = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(root, "opencode")


def prompt_activities(parts: list[Any]) -> list[Activity]:
    texts = [part for part in objects(parts) if part.get("type") == "text"]
    text = "\n".join(text_of(part, "text") for part in texts if not part.get("synthetic"))
    return [] if _EXPANDED_SKILL in text else payloads.prompt_of(_unquoted(text))


def tool_activities(tool: str, arguments: dict[str, Any], result: dict[str, Any]) -> list[Activity]:
    """Translate a tool call. `result` is a hook's `output`, or a stored call's `state`."""
    error, metadata = text_of(result, "error"), fields_of(result, "metadata")
    if not tool or tool in _IGNORED_TOOLS or tool.startswith(_OWN_TOOL_PREFIXES):
        return []
    if tool in _HOST_TOOLS and error.startswith(_REFUSAL):
        return [events.Prompt(error.removeprefix(_REFUSAL))]
    if tool == "question" and isinstance(answers := metadata.get("answers"), list):
        pairs = zip(objects(arguments.get("questions")), answers, strict=False)
        asked = [payloads.question_and_answers(each, strings([given])) for each, given in pairs]
        return [part for parts in asked for part in parts]
    if tool == "skill":
        return payloads.skill_call(tool, arguments, ok=not error)
    if tool == "bash":
        code, output = metadata.get("exit"), error or text_of(result, "output")
        code = code if isinstance(code, int) else None
        command = text_of(arguments, "command")
        return [events.Command(command, output, code == 0, code, code is not None)]
    if tool in _PATCH_TOOLS:
        return [] if error else payloads.edits_of_patch(text_of(arguments, "patchText"))
    paths = strings([arguments.get(name) for name in ("filePath", "path", "include")])
    if tool in _FILE_TOOLS:
        if error or not paths:
            return [payloads.failed_file_call(tool, paths)] if paths else []
        return [events.Read(paths[0]) if tool == "read" else _edit(paths[0], arguments, metadata)]
    output = error or output_text(result.get("output") or result.get("content"))
    ok, remote = not (error or result.get("isError")), tool not in _LOCAL_TOOLS
    return [events.ToolCall(tool, payloads.as_json(arguments), output, ok, remote, paths)]


def _activities(payload: dict[str, Any]) -> list[Activity]:
    match payload:
        case {"step": "load"}:
            return [events.Load()]
        case {"step": "unload"}:
            return [events.Unload()]
        case {"step": "start"} | {"input": {"event": {"type": "session.created"}}}:
            return [payloads.session_start(payload, text_of(payload, "subagent"))]
        case {"step": "end"}:
            return [events.SessionEnd()]
        case {"step": "command", "name": str(name), "arguments": str(arguments)}:
            return payloads.prompt_of(f"/{name} {_unquoted(arguments)}".strip())
        case {"output": {"parts": list(parts)}}:
            return prompt_activities(parts)
        case {"output": {"text": str(text)}}:
            return [events.Reply(text, interim=bool(payload.get("interim")))]
        case {"input": {"tool": str(tool), "args": dict(arguments)}, "output": dict(result)}:
            is_save = payloads.is_saving(tool, _OWN_TOOL_PREFIXES) and not result.get("isError")
            call = (tool, arguments, result)
            return [payloads.save_of(*call)] if is_save else tool_activities(*call)
        # A tool that throws skips its hook.
        case {"input": {"event": {"properties": {"part": {"state": {"status": "error"}} as part}}}}:
            state = part["state"]
            return tool_activities(text_of(part, "tool"), fields_of(state, "input"), state)
    return []


def _edit(path: str, arguments: dict[str, Any], metadata: dict[str, Any]) -> events.Edit:
    if diff := text_of(fields_of(metadata, "filediff"), "patch") or text_of(metadata, "diff"):
        return payloads.edit_of_diff(path, diff)
    after = text_of(arguments, "newString") + text_of(arguments, "content")
    return events.Edit(path, text_of(arguments, "oldString"), after, original="")


def _unquoted(text: str) -> str:
    """Remove the quotes that `opencode run` puts around a prompt with spaces."""
    inner = text[1:-1]
    is_quoted = text[:1] == text[-1:] == '"' and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_quoted and " " in inner else text


def _folder(payload: dict[str, Any]) -> str:
    return text_of(payload, "directory") or text_of(payload, "cwd") or os.getcwd()
