"""Gemini CLI's hook payloads and answers."""

import os
from typing import Any

from recollect_client._hosts import gemini_family, payloads
from recollect_client._hosts.payloads import text_of
from recollect_client._hosts.transcripts import last_rows
from recollect_client._shared import events
from recollect_client._shared.events import Activity, Answer, HostEvent

ROW_MARKERS = (b'"type":"gemini"',)

# A start's context would go in front of a headless prompt, which then is no slash command.
_CONTEXT_EVENTS = ("BeforeAgent", "AfterTool")


def parse_event(payload: dict[str, Any]) -> HostEvent | None:
    if not (event := payloads.common_event(payload, _activities(payload))):
        return None
    name = payload["hook_event_name"]
    return event._replace(
        is_prompt=name == "BeforeAgent",
        may_continue=name == "AfterAgent" and not payload.get("stop_hook_active"),
        may_be_headless=True,
        takes_context=name in _CONTEXT_EVENTS,
        briefs_at_prompt=True,
    )


def format_answer(payload: dict[str, Any], answer: Answer) -> dict[str, Any]:
    if payload["hook_event_name"] not in _CONTEXT_EVENTS:
        answer = answer._replace(context="")
    # Its read_file refuses what git ignores.
    return gemini_family.format_answer(payload, answer, "print its file with the shell")


def skills_folder(project_folder: str) -> str:
    return payloads.agents_skills_folder(project_folder)


def other_skills_folders(project_folder: str) -> list[str]:
    usual = payloads.skills_folders_in(project_folder, ".gemini", ".agents")
    return [*usual, os.path.join(home_folder(), "skills")]


def home_folder() -> str:
    return os.path.join(os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~"), ".gemini")


def row_activities(row: dict[str, Any]) -> list[Activity]:
    """Return what the agent says in a row. The row is written again as its tool calls proceed."""
    text = gemini_family.text_in(row.get("content"))
    is_first = row.get("type") == "gemini" and "toolCalls" not in row
    return [events.Reply(text, interim=True)] if is_first and text else []


def prompt_activities(prompt: str, project_folder: str) -> list[Activity]:
    settings = os.path.join(project_folder, ".gemini")
    return gemini_family.prompt_activities(prompt, settings, home_folder())


def _activities(payload: dict[str, Any]) -> list[Activity]:
    match payload.get("hook_event_name"):
        case "BeforeAgent":
            return prompt_activities(text_of(payload, "prompt"), text_of(payload, "cwd"))
        case "AfterTool":
            return gemini_family.hook_tool_activities(payload)
        case "AfterAgent":
            return [events.Reply(_last_reply(payload))]
        # With any other trigger it comes before each request, whether or not anything is compacted.
        case "PreCompress" if payload.get("trigger") == "manual":
            return [events.SessionStart("compact")]
        case "SessionStart" | "SessionEnd":
            return payloads.common_activities(payload)
    return []


def _last_reply(payload: dict[str, Any]) -> str:
    """Return the turn's last message. The payload joins all that the agent said in the turn."""
    joined = text_of(payload, "prompt_response").removesuffix(gemini_family.NO_REPLY)
    for row in last_rows(text_of(payload, "transcript_path")):
        if row.get("type") == "gemini":
            last = gemini_family.text_in(row.get("content"))
            return last if joined.strip().endswith(last.strip()) else joined
    return joined
