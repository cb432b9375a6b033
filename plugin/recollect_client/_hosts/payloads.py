"""Reading payloads, in which any field may be missing or of another type."""

from recollect_client._activity import Activity, Answer, Prompt, Reply, SessionStart, ToolCall
from recollect_client._authorship import AGENT, HOST, USER, split_prompt
from recollect_client._typing import Any

_SESSION_SOURCES = ("startup", "resume", "compact", "clear")
_OWN_COMMANDS = ("/recollect:", "$recollect:", "/recollect-")
_SAVING_TOOLS = ("memory_contribute", "memory_handover")


def session_start(payload: dict[str, Any]) -> SessionStart:
    source = text_of(payload, "source").replace("fork", "resume")
    return SessionStart(source if source in _SESSION_SOURCES else "startup")


def prompt_of(text: str) -> list[Activity]:
    """Return a prompt's parts: the user's words, the agent's own text, and the host's notices."""
    activities: list[Activity] = []
    for author, part in split_prompt(text):
        if author == USER:
            activities += _typed(part)
        elif author == AGENT:
            activities.append(Reply(part, interim=True))
        else:
            activities.append(ToolCall(HOST, "", part, ok=True, remote=False, paths=[]))
    return activities


def _typed(text: str) -> list[Activity]:
    """What a user asks the plugin's own commands to recall or forget is no statement of theirs."""
    if not text.startswith(_OWN_COMMANDS):
        return [Prompt(text)]
    command, *rest = text[len(_OWN_COMMANDS[0]) :].split(maxsplit=1) or [""]
    return [Prompt(f"Remember: {rest[0]}")] if command == "remember" and rest else []


def is_saving(tool: str, own_prefixes: tuple[str, ...]) -> bool:
    return tool.startswith(own_prefixes) and tool.endswith(_SAVING_TOOLS)


def exchange(question: dict[str, Any], answers: list[str]) -> list[Activity]:
    """Return the agent's question with its options, and each thing that the user chose or typed."""
    options = [
        f"- {text_of(option, 'label')}: {text_of(option, 'description')}".removesuffix(": ")
        for option in objects(question.get("options"))
    ]
    asked = "\n".join([text_of(question, "question"), *options])
    return [Reply(asked, interim=True), *map(Prompt, answers)]


def hook_output(payload: dict[str, Any], answer: Answer, **more: Any) -> dict[str, Any]:
    """The shape that Claude Code and Codex share."""
    output: dict[str, Any] = {}
    if specific := ({"additionalContext": answer.context} if answer.context else {}) | more:
        output["hookSpecificOutput"] = {"hookEventName": payload["hook_event_name"], **specific}
    if answer.notice:
        output["systemMessage"] = f"Recollect: {answer.notice}"
    return output


def output_text(response: object) -> str:
    """Prefer a result's own text to JSON, whose escapes would garble quotations from it."""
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
    import json

    return json.dumps(value, ensure_ascii=False)


def strings(values: list[Any]) -> list[str]:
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
