"""Recognise the ways in which agents load a skill."""

import re

from recollect_client._hosts.payloads import object_in, skill_named_in
from recollect_client._shared import events

_SKILL_TOOLS = ("skill", "activate_skill")
_MAIN_FILE = r"([a-z0-9-]+)[/\\]SKILL\.md\b"
_PRINTING = r"(?:^|[;&|\n])\s*(?:cat|sed|head|less|more|nl|type|Get-Content)\s([^;&|>\n]*)"
# A user's /name at the start of a prompt, or Codex's $name anywhere in it.
_INVOCATION = r"(?:^/|(?<!\S)\$)([a-z0-9-]+)(?![\w/:-])"


def names_loaded(activities: list[events.Activity]) -> set[str]:
    """Return the names that were loaded as skills. The caller picks those that are the team's."""
    return {name for activity in activities for name in _names_in(activity)}


def _names_in(activity: events.Activity) -> list[str]:
    match activity:
        case events.ToolCall(tool, arguments, ok=True) if tool.lower() in _SKILL_TOOLS:
            return [skill_named_in(object_in(arguments))]
        case events.Read(path) if path.endswith("SKILL.md"):
            return re.findall(_MAIN_FILE, path)
        case events.Command(command, ok=True) if "SKILL.md" in command:
            printed = " ".join(re.findall(_PRINTING, command[: events.SHORT_TEXT]))
            return re.findall(_MAIN_FILE, printed)
        case events.Prompt(text) if text.startswith("/") or "$" in text:
            return re.findall(_INVOCATION, text)
    return []
