"""Turn the hosts' payloads, in which any field may be missing or mistyped, into activities.

Several hosts share one hook format, in which `hook_event_name` says what happened.
"""

import json
import os
from contextlib import suppress
from typing import Any

from recollect_client._shared import events
from recollect_client._shared.authorship import AGENT, HOST, USER, split_prompt
from recollect_client._shared.events import Activity, Answer, HostEvent

_SESSION_SOURCES = ("startup", "resume", "compact", "clear")
_OWN_COMMANDS = ("/recollect:", "$recollect:", "/recollect-")
_SAVING_TOOLS = ("memory_contribute", "memory_handover")
_FILE_HEADS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ")
_MOVE = "*** Move to: "
_SKILL_LIST_BYTES = 8000


def common_event(payload: dict[str, Any], activities: list[Activity]) -> HostEvent | None:
    """Return the event with the fields of the shared format, or None if there is none."""
    if not (activities and (session_id := text_of(payload, "session_id"))):
        return None
    return HostEvent(
        session_id,
        text_of(payload, "cwd") or os.getcwd(),
        None,
        activities,
        in_subagent=bool(payload.get("agent_id")),
        subagent=text_of(payload, "agent_id"),
        transcript=text_of(payload, "transcript_path"),
        is_prompt=payload["hook_event_name"] == "UserPromptSubmit",
    )


def common_activities(payload: dict[str, Any]) -> list[Activity]:
    """Return the activities of any event that is not about a tool."""
    match payload.get("hook_event_name"):
        case "SessionStart":
            return [session_start(payload, text_of(payload, "agent_id"))]
        case "SubagentStart":
            return [events.SubagentStart()]
        case "UserPromptSubmit":
            return prompt_of(text_of(payload, "prompt"))
        case "Stop":
            return [events.Reply(text_of(payload, "last_assistant_message"))]
        case "SessionEnd":
            return [events.SessionEnd(), events.Unload()]
    return []


def hook_output(payload: dict[str, Any], answer: Answer, **more: Any) -> dict[str, Any]:
    """Return what the hook prints. `more` joins its `hookSpecificOutput`."""
    output: dict[str, Any] = {}
    if specific := ({"additionalContext": answer.context} if answer.context else {}) | more:
        output["hookSpecificOutput"] = {"hookEventName": payload["hook_event_name"], **specific}
    if message := message_of(answer):
        output["systemMessage"] = message
    return output


def message_of(answer: Answer) -> str:
    """Return the one line that the person is shown."""
    return f"Recollect: {answer.notice}" if answer.notice else answer.summary


def continuation(answer: Answer) -> dict[str, Any]:
    """Return the output that gives a checkpoint, where only blocking a turn's end continues it."""
    return {"decision": "block", "reason": answer.checkpoint} if answer.checkpoint else {}


def with_skill_list(answer: Answer, how: str = "read its file") -> str:
    """Return the context and the skills, for a host that has looked for its skills already."""
    lines, room = [], _SKILL_LIST_BYTES
    for name, description, path in answer.skills or []:
        line = f"- {name}: {' '.join(description.split())[:300]} ({path})".replace("<", "&lt;")
        if (room := room - len(line.encode())) < 0:
            lines.append("skills.list shows the rest.")
            break
        lines.append(line)
    opening = f"Your team's skills. When one fits the work, {how} and follow it."
    block = ["<recollect-skills>", opening, *lines, "</recollect-skills>"] if lines else []
    return "\n".join(filter(None, [answer.context, *block]))


def agents_skills_folder(root: str) -> str:
    """Return the skills folder that most hosts read, in a project or a home folder."""
    return os.path.join(root, ".agents", "skills")


def skills_folders_in(project_folder: str, *names: str) -> list[str]:
    """Return the skills folder under each of these names, in the project and in the home folder."""
    roots = (project_folder, os.path.expanduser("~"))
    return [os.path.join(root, name, "skills") for root in roots for name in names]


def session_start(payload: dict[str, Any], subagent: str = "") -> events.Start:
    source = text_of(payload, "source").replace("fork", "resume")
    source = source if source in _SESSION_SOURCES else "startup"
    return events.SubagentStart(source) if subagent else events.SessionStart(source)


def prompt_of(text: str) -> list[Activity]:
    """Return a prompt's parts: the user's words, the agent's own text, and the host's notices."""
    activities: list[Activity] = []
    for author, part in split_prompt(text):
        if author == USER:
            activities += _user_prompt(part)
        elif author == AGENT:
            activities.append(events.Reply(part, interim=True))
        else:
            activities.append(events.ToolCall(HOST, "", part, ok=True, remote=False, paths=[]))
    return activities


def _user_prompt(text: str) -> list[Activity]:
    """Return the user's words, less what they ask the plugin's commands to recall or forget."""
    if not text.startswith(_OWN_COMMANDS):
        return [events.Prompt(text)]
    command, *rest = text[len(_OWN_COMMANDS[0]) :].split(maxsplit=1) or [""]
    return [events.Prompt(f"Remember: {rest[0]}")] if command == "remember" and rest else []


def is_saving(tool: str, own_prefixes: tuple[str, ...]) -> bool:
    """Return whether the tool stores a claim. Hosts write the dot in its name in three ways."""
    name = tool.replace(".", "_").replace("-", "_")
    return tool.startswith(own_prefixes) and name.endswith(_SAVING_TOOLS)


def save_of(tool: str, arguments: dict[str, Any], response: object) -> events.Save:
    """Describe what a call of one of the saving tools has stored."""
    result = object_in(output_text(response))
    status, url = text_of(result, "status"), text_of(result, "url")
    kind = "handover" if tool.endswith("handover") else text_of(arguments, "kind") or "claim"
    verb = "already had" if result.get("new") is False else "saved"
    return events.Save(f"Recollect {verb} this {kind} ({status}): {url}" if status and url else "")


def failed_file_call(tool: str, paths: list[str]) -> events.ToolCall:
    """Describe a failed read or edit, without its arguments and error, which quote the file."""
    return events.ToolCall(tool, "", "", ok=False, remote=False, paths=paths)


def skill_call(tool: str, arguments: dict[str, Any], *, ok: bool) -> list[Activity]:
    """Describe the loading of a skill, without its text. The plugin's own are of no interest."""
    if skill_named_in(arguments).startswith("recollect-"):
        return []
    return [events.ToolCall(tool, as_json(arguments), "", ok, remote=False, paths=[])]


def skill_named_in(arguments: dict[str, Any]) -> str:
    return (text_of(arguments, "skill") or text_of(arguments, "name")).removeprefix("/")


def question_and_answers(question: dict[str, Any], answers: list[str]) -> list[Activity]:
    """Return the agent's question with its options, and each thing that the user chose or typed."""
    options = [
        f"- {text_of(option, 'label')}: {text_of(option, 'description')}".removesuffix(": ")
        for option in objects(question.get("options"))
    ]
    asked = "\n".join([text_of(question, "question"), *options])
    return [events.Reply(asked, interim=True), *map(events.Prompt, answers)]


def edits_of_patch(patch: str) -> list[Activity]:
    """Parse the `*** Begin Patch` format, which may cover several files."""
    files: list[tuple[str, list[str]]] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        if line.startswith(_FILE_HEADS):
            files.append((line.partition(": ")[2].strip(), []))
        elif files and line.startswith(_MOVE):
            files.append((line.removeprefix(_MOVE).strip(), []))
        elif files:
            files[-1][1].append(line)
    return [edit_of_lines(path, lines) for path, lines in files]


def edit_of_diff(path: str, diff: str) -> events.Edit:
    """Parse a unified diff of one file. Its head ends at the first hunk."""
    hunks = f"\n{diff}".partition("\n@@")[2]
    return edit_of_lines(path, hunks.replace("\r\n", "\n").split("\n"))


def edit_of_lines(path: str, lines: list[str]) -> events.Edit:
    """Describe an edit by the lines of a diff that begin with `-` or `+`."""
    before, after = ("\n".join(line[1:] for line in lines if line[:1] == sign) for sign in "-+")
    return events.Edit(path, before, after, original="")


def output_text(response: object) -> str:
    """Return a tool result's own text, or else JSON, whose escapes garble quotations."""
    match response:
        case None:
            return ""
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case list(blocks):
            return "\n".join(map(output_text, blocks))
        case {"type": "image" | "audio"}:
            return ""
        case {"content": inner} | {"result": inner} if inner:
            return output_text(inner)
    return as_json(response)


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def object_in(text: str | bytes) -> dict[str, Any]:
    """Parse a JSON object. Return an empty one for anything else."""
    with suppress(ValueError, TypeError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return {}


def strings(values: list[Any]) -> list[str]:
    """Flatten one level of lists, and keep the strings that are not empty."""
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in flat if item and isinstance(item, str)]


def objects(values: object) -> list[dict[str, Any]]:
    return [each for each in values if isinstance(each, dict)] if isinstance(values, list) else []


def text_of(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def fields_of(fields: dict[str, Any], name: str) -> dict[str, Any]:
    value = fields.get(name)
    return value if isinstance(value, dict) else {}
