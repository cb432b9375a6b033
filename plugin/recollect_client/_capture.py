"""Turn an activity into the event that may leave this machine, or into nothing."""

from recollect_client._activity import (
    LONG_TEXT,
    Activity,
    Event,
    Load,
    Prompt,
    Reply,
    Save,
    SessionEnd,
    SessionStart,
    SubagentStart,
    Unload,
)
from recollect_client._redaction import scrub_and_clip
from recollect_client._workspace import Workspace


def capture(activity: Activity, workspace: Workspace) -> Event | None:
    """Return the event's kind and fields, scrubbed and clipped."""
    match activity:
        case Prompt(text):
            text = scrub_and_clip(text, LONG_TEXT)
            return {"kind": "prompt", "text": text} if text.strip() else None
        case Reply(text, interim):
            text = scrub_and_clip(text, LONG_TEXT)
            if not interim:
                return {"kind": "reply", "text": text}
            return {"kind": "reply", "text": text, "interim": True} if text.strip() else None
        case SessionEnd():
            return {"kind": "session_end"}
        case SessionStart() | SubagentStart() | Save() | Load() | Unload():
            return None
    # Here, so that a prompt does not wait for the rules about commands and files.
    from recollect_client._tool_capture import capture_tool_use

    return capture_tool_use(activity, workspace)
