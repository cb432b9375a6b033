"""The hook format that several hosts share, in which `hook_event_name` says what happened."""

import os
from typing import Any

from recollect_client._hosts.payloads import prompt_of, session_start, text_of
from recollect_client._shared.events import (
    Activity,
    Answer,
    HostEvent,
    Reply,
    SessionEnd,
    SubagentStart,
    Unload,
)


def common_event(payload: dict[str, Any], activities: list[Activity]) -> HostEvent | None:
    """Return the event with the fields that these hosts share, or None if there is none."""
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
            return [SubagentStart()]
        case "UserPromptSubmit":
            return prompt_of(text_of(payload, "prompt"))
        case "Stop":
            return [Reply(text_of(payload, "last_assistant_message"))]
        case "SessionEnd":
            return [SessionEnd(), Unload()]
    return []


def hook_output(payload: dict[str, Any], answer: Answer, **more: Any) -> dict[str, Any]:
    """Return what the hook prints. `more` joins its `hookSpecificOutput`."""
    output: dict[str, Any] = {}
    if specific := ({"additionalContext": answer.context} if answer.context else {}) | more:
        output["hookSpecificOutput"] = {"hookEventName": payload["hook_event_name"], **specific}
    if message := f"Recollect: {answer.notice}" if answer.notice else answer.summary:
        output["systemMessage"] = message
    return output
