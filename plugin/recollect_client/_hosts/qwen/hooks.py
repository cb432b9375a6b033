"""Qwen Code's hook payloads and answers.

It reports a prompt again, with no text, after each tool call. A headless run reports no start and
no end, and the answer to a start is never read.
"""

import os
from typing import Any

from recollect_client._hosts import gemini_family, payloads
from recollect_client._hosts.payloads import fields_of, objects, text_of
from recollect_client._shared import events
from recollect_client._shared.events import Activity, Answer, HostEvent

ROW_MARKERS = (b'"functionCall"',)


def parse_event(payload: dict[str, Any]) -> HostEvent | None:
    if not (event := payloads.common_event(payload, _activities(payload))):
        return None
    name = payload["hook_event_name"]
    return event._replace(
        # Its `stop_hook_active` is always true.
        may_continue=name == "Stop",
        may_be_headless=True,
        may_end_session=name == "Stop",
        takes_context=name != "SessionStart",
        briefs_at_prompt=True,
        shows_messages=name == "Stop",
    )


def format_answer(payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
    return gemini_family.format_answer(payload, answer, "read its file")


def skills_folder(project_folder: str) -> str:
    return payloads.agents_skills_folder(project_folder)


def other_skills_folders(project_folder: str) -> list[str]:
    usual = payloads.skills_folders_in(project_folder, ".qwen", ".agents")
    return [*usual, os.path.join(home_folder(), "skills")]


def home_folder() -> str:
    return os.path.expanduser(os.environ.get("QWEN_HOME") or "~/.qwen")


def row_activities(row: dict[str, Any]) -> list[Activity]:
    """Return what the agent says before it uses a tool. The Stop hook reports its last reply."""
    parts = objects(fields_of(row, "message").get("parts"))
    is_remark = row.get("type") == "assistant" and any("functionCall" in part for part in parts)
    text = gemini_family.text_in(parts)
    return [events.Reply(text, interim=True)] if is_remark and text else []


def prompt_activities(prompt: str, project_folder: str) -> list[Activity]:
    settings = os.path.join(project_folder, ".qwen")
    return gemini_family.prompt_activities(prompt, settings, home_folder())


def _activities(payload: dict[str, Any]) -> list[Activity]:
    match payload.get("hook_event_name"):
        case "UserPromptSubmit":
            return prompt_activities(text_of(payload, "prompt"), text_of(payload, "cwd"))
        case "PostToolUse" | "PostToolUseFailure":
            return gemini_family.hook_tool_activities(payload)
        case "Stop":
            reply = text_of(payload, "last_assistant_message")
            return [events.Reply(reply.removesuffix(gemini_family.NO_REPLY))]
        case "SessionStart" | "SessionEnd":
            return payloads.common_activities(payload)
    return []
