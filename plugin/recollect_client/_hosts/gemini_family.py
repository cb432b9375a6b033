"""What Gemini CLI and its fork Qwen Code share: their prompts, tools and answers.

Both escape the context that a hook adds, and both expand a slash command before a hook sees it.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from recollect_client._hosts import payloads
from recollect_client._hosts.payloads import fields_of, objects, strings, text_of
from recollect_client._shared import events
from recollect_client._shared.authorship import without_surroundings
from recollect_client._shared.events import Activity, Answer

NO_REPLY = "[no response text]"

_OWN_TOOL_PREFIXES = ("mcp_recollect_", "mcp__recollect__")
# Any other tool may bring outside content.
_LOCAL_TOOLS = ("glob", "grep_search", "list_directory", "lsp", "agent", "invoke_agent")
_EDIT_TOOLS = ("replace", "edit", "write_file")
# These hold no result, or the contents of files, or a command's output without the command.
_IGNORED_TOOLS = (
    *("tool_search", "write_todos", "todo_write", "update_topic"),
    *("enter_plan_mode", "complete_task", "read_many_files", "read_background_output", "monitor"),
)
# The argument in which each of these tools carries the agent's own words.
_SPEAKING_TOOLS = {"exit_plan_mode": "plan", "cron_create": "prompt"}
_PATH_ARGUMENTS = ("file_path", "dir_path", "path", "include_pattern", "glob")
# The hosts send these in the user's role.
_HOSTS_PROMPT = re.compile(
    r"Please continue\.\Z|System: (?:Please|Potential loop|You )|I ran the following shell command:"
    r"|Base directory for this skill: |.*<background_output>",
    re.DOTALL,
)
_ADDED_CONTEXT = re.compile(r"&lt;(recollect-\w+)\b.*?(?:&lt;/\1&gt;|\Z)", re.DOTALL)
_UNTRUSTED = re.compile(r"\A<untrusted_context>\n|\n</untrusted_context>\Z")
_SHELL_ENDING = re.compile(
    r"(?:\nError: \(none\))?(?:\nExit Code: (\S+))?(?:\nSignal: (\S+))?"
    r"(?:\nBackground PIDs: .*)?\nProcess Group PGID: .*"
)
# Where a command's prompt takes in a shell command's output or a file. Braces nest in it.
_INJECTION = re.compile(r"[!@]\{(?:(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}|.*\})")
_SHORTEST_TELLING_TEXT = 20


class ToolResult(NamedTuple):
    # What the model was told.
    text: str
    # What the person was shown, which for an edit has the diff.
    display: dict[str, Any]
    ok: bool


def format_answer(payload: dict[str, Any], answer: Answer, how: str) -> dict[str, Any]:
    """Return what the hook prints. `how` tells the model how to open one of the team's skills."""
    # The host escapes Recollect's own tags, so what is escaped within them needs it once more.
    context = payloads.with_skill_list(answer, how).replace("&lt;", "&amp;lt;")
    output = payloads.hook_output(payload, answer._replace(context=context))
    return output | payloads.continuation(answer)


def prompt_activities(prompt: str, project_settings: str, home_folder: str) -> list[Activity]:
    """Return a prompt's parts, without what the host, a hook or a command's file has added.

    The folders are the host's own, in the project and for the user.
    """
    text = without_surroundings(_ADDED_CONTEXT.sub("", prompt)).strip()
    if not text or _HOSTS_PROMPT.match(text):
        return []
    commands = _commands(project_settings, home_folder)
    readings = (_typed_command(text, f"/{name}", template) for name, template in commands)
    # One template may begin like another, whose rest would then pass for the user's arguments.
    typed = min(filter(None, readings), key=len, default="")
    return [events.Prompt(typed)] if typed else payloads.prompt_of(text)


def hook_tool_activities(payload: dict[str, Any]) -> list[Activity]:
    """Translate the payload of a hook that follows a tool call."""
    tool, arguments = text_of(payload, "tool_name"), fields_of(payload, "tool_input")
    response = fields_of(payload, "tool_response")
    error = text_of(payload, "error") or text_of(fields_of(response, "error"), "message")
    text = _unwrapped(text_in(response.get("llmContent")) or error)
    if not error and payloads.is_saving(tool, _OWN_TOOL_PREFIXES):
        return [payloads.save_of(tool, arguments, text)]
    result = ToolResult(text, fields_of(response, "returnDisplay"), ok=not error)
    return tool_activities(tool, arguments, result)


def stored_result(parts: object, display: dict[str, Any]) -> ToolResult:
    """Read a call's result from a transcript, where a hook's context has been added to it."""
    response = fields_of(fields_of(objects(parts)[0], "functionResponse"), "response")
    text = text_of(response, "error") or text_of(response, "output")
    text = without_surroundings(_ADDED_CONTEXT.sub("", text)).strip()
    return ToolResult(_unwrapped(text), display, ok="error" not in response)


def tool_activities(tool: str, arguments: dict[str, Any], result: ToolResult) -> list[Activity]:
    if not tool or tool in _IGNORED_TOOLS or tool.startswith(_OWN_TOOL_PREFIXES):
        return []
    if tool == "run_shell_command":
        return [_command(text_of(arguments, "command"), result.text)]
    if tool in ("activate_skill", "skill"):
        return payloads.skill_call(tool, arguments, ok=result.ok)
    if tool in _SPEAKING_TOOLS:
        return [events.Reply(text_of(arguments, _SPEAKING_TOOLS[tool]), interim=True)]
    if tool in ("ask_user", "ask_user_question"):
        return _questions_and_answers(objects(arguments.get("questions")), result.text)
    paths = strings([arguments.get(name) for name in _PATH_ARGUMENTS])
    if tool == "read_file" or tool in _EDIT_TOOLS:
        if not (paths and result.ok):
            return [payloads.failed_file_call(tool, paths)] if paths else []
        return [events.Read(paths[0]) if tool == "read_file" else _edit(paths[0], result.display)]
    given, remote = payloads.as_json(arguments), tool not in _LOCAL_TOOLS
    return [events.ToolCall(tool, given, result.text, result.ok, remote, paths)]


def text_in(content: object) -> str:
    """Return the text of a message's parts, without the model's thoughts."""
    if isinstance(content, str):
        return content
    parts = objects(content if isinstance(content, list) else [content])
    return "".join(text_of(part, "text") for part in parts if not part.get("thought"))


def _unwrapped(text: str) -> str:
    return _UNTRUSTED.sub("", text)


def _command(command: str, report: str) -> events.Command:
    """Parse the shell tool's report. Gemini CLI leaves out an exit code of 0."""
    # A command that was refused, cancelled or left running has no such ending.
    if not (endings := list(_SHELL_ENDING.finditer(report))):
        return events.Command(command, report, ok=False, exit_code=None, finished=False)
    body = report[: endings[-1].start()].removeprefix(f"Command: {command}\n")
    output = body.partition("Output: ")[2] or body
    output = "" if output == "(empty)" else output
    code, signal = endings[-1].groups("0")
    if not re.fullmatch(r"-?\d{1,9}", code) or signal not in ("0", "(none)"):
        return events.Command(command, output, ok=False, exit_code=None, finished=False)
    return events.Command(command, output, code == "0", int(code), finished=True)


def _edit(path: str, display: dict[str, Any]) -> events.Edit:
    edit = payloads.edit_of_diff(path, text_of(display, "fileDiff"))
    return edit._replace(original=text_of(display, "originalContent"))


def _questions_and_answers(questions: list[dict[str, Any]], report: str) -> list[Activity]:
    """Gemini CLI reports the answers as JSON by number, and Qwen Code as lines by header."""
    numbered = fields_of(payloads.object_in(report), "answers")
    activities: list[Activity] = []
    for number, question in enumerate(questions):
        label = f"\n**{text_of(question, 'header')}**: "
        answer = numbered.get(str(number)) or report.partition(label)[2].partition("\n**")[0]
        activities += payloads.question_and_answers(question, strings([answer]))
    return activities


def _typed_command(prompt: str, command: str, template: str) -> str:
    """Return what the user typed, if the prompt is this command's template filled in."""
    fixed = [part.strip() for part in _INJECTION.sub("{{args}}", template).split("{{args}}")]
    if len("".join(fixed)) < _SHORTEST_TELLING_TEXT or not prompt.startswith(fixed[0]):
        return ""
    fillings, rest = [], prompt
    for part in filter(None, fixed):
        filling, is_found, rest = rest.partition(part)
        if not is_found:
            return ""
        fillings.append(filling)
    # A template with no place for them is followed by the command and its arguments.
    arguments = next(filter(str.strip, [*fillings, rest]), "").strip().removeprefix(command)
    return command if _INJECTION.search(template) else f"{command} {arguments.strip()}".strip()


def _commands(project_settings: str, home_folder: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the prompt of each custom command, apart from the plugin's own."""
    roots = [project_settings, home_folder]
    with suppress(OSError), os.scandir(os.path.join(home_folder, "extensions")) as extensions:
        roots += [each.path for each in extensions if each.name != "recollect"]
    for root in roots:
        for folder, _, names in os.walk(commands := os.path.join(root, "commands")):
            for path in (os.path.join(folder, name) for name in names):
                name, suffix = os.path.splitext(os.path.relpath(path, commands))
                if suffix in (".toml", ".md") and os.path.isfile(path):
                    yield name.replace(os.sep, ":"), _template_in(path)


def _template_in(path: str) -> str:
    with suppress(OSError, ValueError), open(path, encoding="utf-8-sig") as file:
        if path.endswith(".md"):
            return re.sub(r"(?s)\A---\n.*?\n---\n", "", file.read())
        import tomllib  # Here, since most users have no such command.

        return text_of(tomllib.loads(file.read()), "prompt")
    return ""
