"""Turn an activity into the event that may leave this machine, or into nothing."""

import os
from contextlib import suppress

from recollect_client._local.workspace import Workspace
from recollect_client._shared import events, shell
from recollect_client._shared.anchors import starts_of
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.events import LONG_TEXT, SHORT_TEXT, Event
from recollect_client._shared.read_guard import ReadGuard
from recollect_client._shared.redaction import scrubbing
from recollect_client._shared.redaction.scrubbing import WITHHELD, scrub_and_clip
from recollect_client._shared.redaction.shapes import redact_private_keys
from recollect_client._shared.text import clean_text, decode_unicode

_MOST_COPIES = 1000


def capture(activity: events.Activity, workspace: Workspace) -> Event | None:
    """Return the event's kind and fields, scrubbed and clipped."""
    match activity:
        case events.Prompt(text):
            text = scrub_and_clip(text, LONG_TEXT)
            return {"kind": "prompt", "text": text} if text.strip() else None
        case events.Reply(text, interim):
            text = scrub_and_clip(text, LONG_TEXT)
            if not interim:
                return {"kind": "reply", "text": text}
            return {"kind": "reply", "text": text, "interim": True} if text.strip() else None
        case events.SessionEnd():
            return {"kind": "session_end"}
        case events.Command():
            return _command_event(activity)
        case events.Edit():
            return _edit_event(activity, workspace)
        case events.Read(file_path):
            path = _path_inside(file_path, workspace)
            return {"kind": "read", "path": path} if path else None
        case events.ToolCall():
            return _tool_event(activity, workspace)
    return None


def _command_event(run: events.Command) -> Event | None:
    command = scrub_and_clip(run.command, SHORT_TEXT)
    if not command.strip() or shell.runs_recollect(command):
        return None
    if not shell.touches_credentials(run.command):
        text = _output(run.output, LONG_TEXT if run.finished else SHORT_TEXT)
    elif shell.may_carry_contents(run.command):
        return None
    else:
        text = WITHHELD
    outcome = {"text": text, "ok": run.ok}
    if not run.finished:
        return {"kind": "tool", "tool": "shell", "input": command, "remote": False, **outcome}
    exit_code = {} if run.exit_code is None else {"exit_code": run.exit_code}
    return {"kind": "command", "command": command, **outcome, **exit_code}


def _edit_event(edit: events.Edit, workspace: Workspace) -> Event | None:
    if not (path := _path_inside(edit.path, workspace)):
        return None
    event: Event = {"kind": "edit", "path": path, "before": "", "after": ""}
    guard, file, content = ReadGuard(), os.path.join(workspace.root, path), ""
    with suppress(RecollectError):
        content = decode_unicode(guard.read(file)) or ""
    # Changed lines come without their surroundings, so a tag or key around them would go unseen.
    whole = edit.original or ("" if content.strip() == edit.after.strip() else content)
    has_hidden_parts = redact_private_keys(scrubbing.strip_private(whole)) != whole
    if not (has_hidden_parts or guard.refusal(file) or scrubbing.is_credential_path(edit.path)):
        event["before"] = scrub_and_clip(edit.before, SHORT_TEXT)
        event["after"] = scrub_and_clip(edit.after, SHORT_TEXT)
        if starts := starts_of(edit.after, content):
            event |= {"line": starts[0], "copies": min(len(starts), _MOST_COPIES)}
    if commit := workspace.checkout and workspace.checkout.head_commit():
        event["commit"] = commit
    return event


def _tool_event(call: events.ToolCall, workspace: Workspace) -> Event | None:
    inside = [_path_inside(path, workspace) for path in call.paths]
    if None in inside:
        return None
    paths = [path for path in inside if path]
    if any(map(shell.may_name_credentials, [*call.paths, *paths])):
        arguments, text = " ".join(paths), WITHHELD
    else:
        arguments, text = call.input or " ".join(paths), _output(call.output, SHORT_TEXT)
    return {
        "kind": "tool",
        "tool": clean_text(call.tool),
        "input": scrub_and_clip(arguments, SHORT_TEXT),
        "text": text,
        "ok": call.ok,
        "remote": call.remote,
    }


def _output(text: str, limit: int) -> str:
    return shell.withhold_credential_lines(scrub_and_clip(text, limit))


def _path_inside(path: str, workspace: Workspace) -> str | None:
    relative_path = workspace.relative_path(clean_text(path))
    return relative_path and scrub_and_clip(relative_path, SHORT_TEXT)
