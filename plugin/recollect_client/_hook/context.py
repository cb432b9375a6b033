"""A hook's one request: ask the Brain what the agent should know now."""

import json
import time
from contextlib import suppress
from typing import Any, NamedTuple

from recollect_client._hosts.payloads import text_of
from recollect_client._hosts.registry import host_named
from recollect_client._local import signals
from recollect_client._local.background import start_uploader
from recollect_client._local.connections import Connection
from recollect_client._local.credentials import await_token, discard_token, read_token
from recollect_client._local.signals import Deliveries, take_note_signal
from recollect_client._local.workspace import Workspace
from recollect_client._shared import events
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.events import Answer, Event, HostEvent
from recollect_client._shared.redaction.scrubbing import scrub_and_clip
from recollect_client._shared.text import clip

# However late the request starts, it gets this long, or a busy laptop would pass for an outage.
_LEAST_REQUEST_SECONDS = 0.3
_MOST_PATHS = 200
_PROMPT_CHARACTERS = 256_000
# The server takes 2 MB, and a proxy in front of it often only 1.
_PROMPT_BYTES = 900_000
_STARTING = (
    "The server was down, and is starting in the background. Events are queued until it "
    "answers. If it stays down, `recollect doctor` says why."
)
_ONLY_RECALLS = (
    "This session recalls, but is not captured. Capture needs the writer role, which a manager of "
    "the Brain can give, and a token that is not read-only."
)


class Response(NamedTuple):
    # The context, or at most a notice.
    answer: Answer
    # The skills' manifest, if that has changed.
    manifest: dict[str, Any] | None = None
    # Empty unless the server answered.
    task: str = ""
    allows_checkpoints: bool = False
    # Whether the context holds the main agent's briefing.
    has_briefing: bool = False
    # Whether the Brain has a snapshot, or claims that follow code or wait for a branch.
    needs_upkeep: bool = False


def question_for(
    host_event: HostEvent, captured: list[Event], connection: Connection, deliveries: Deliveries
) -> dict[str, Any] | None:
    """Return what to ask the Brain about this event, if anything.

    It holds only what was captured, scrubbed alike, so that nothing private leaves the machine.
    """
    question: dict[str, Any] | None
    match host_event.activities[0]:
        case events.Load():
            return {"event": "load"}
        case events.SessionStart("startup" | "resume" as source) if host_event.briefs_at_prompt:
            return {"event": "session_start", "source": source, "defers": True}
        case events.SessionStart(source):
            question = {"event": "session_start", "source": source}
        case events.SubagentStart(source):
            question = {"event": "subagent_start", "source": source}
        case events.Prompt(text) | events.Reply(text) if captured and host_event.is_prompt:
            question = {"event": "prompt", "prompt": _prompt_to_send(text)}
        case events.Command() | events.Edit() | events.Read() | events.ToolCall() if captured:
            question = _question_on_tool(captured)
            if not host_event.in_subagent and take_note_signal(connection, host_event.session_id):
                question = question or {"event": "tool_use"}
        case _:
            return None
    is_identified = host_event.subagent or not host_event.in_subagent
    if is_identified and (lost := deliveries.lost()):
        question = (question or {"event": "tool_use"}) | {"lost": lost}
    agent = {"in_subagent": host_event.in_subagent, "subagent": host_event.subagent}
    return question and question | agent


def _question_on_tool(captured: list[Event]) -> dict[str, Any] | None:
    def paths(kind: str) -> list[str]:
        return [event["path"] for event in captured if event["kind"] == kind][:_MOST_PATHS]

    match captured[0]:
        case {"kind": "command", "ok": False, "command": command, "text": output}:
            return {"event": "command_failed", "command": command, "output": output}
        case {"kind": "command", "command": command}:
            # Some hosts read files by commands.
            return {"event": "command", "command": command, "paths": paths("read")}
    for kind in ("edit", "read"):
        if paths(kind):
            return {"event": f"file_{kind}", "paths": paths(kind)}
    return None


def _prompt_to_send(text: str) -> str:
    """Scrub the prompt, keeping more than capture does: a pasted log's error may be anywhere."""
    prompt = scrub_and_clip(text, _PROMPT_CHARACTERS)
    # JSON takes up to twelve bytes for a character.
    while (size := len(json.dumps(prompt))) > _PROMPT_BYTES:
        prompt = clip(prompt, len(prompt) * _PROMPT_BYTES // size * 9 // 10)
    return prompt


def ask(
    workspace: Workspace,
    session: dict[str, Any],
    question: dict[str, Any],
    deliveries: Deliveries,
    deadline: float,
) -> Response:
    """Send the question, unless the server is known to be failing. `deadline` is monotonic."""
    connection = workspace.connection
    token = read_token(connection).value
    if signals.is_paused(connection, has_token=bool(token)):
        return Response(Answer())
    if question["event"] != "load":
        question = question | {
            "delivery": deliveries.begin(),
            "loaded_files": host_named(session["host"]).loaded_files,
            "checkout": "" if "repository" in session else workspace.checkout_key(),
        }
    # Here, so that only a hook which asks pays for HTTP, and before the wait is timed.
    from recollect_client._local.http import Rest

    answer: dict[str, Any]
    started = time.monotonic()
    try:
        token = token or _renewed_token(connection, deadline)
        timeout = max(deadline - time.monotonic(), _LEAST_REQUEST_SECONDS)
        rest = Rest(connection.url, connection.brain, token, timeout=timeout)
        if question["event"] == "load":
            scope = {name: session.get(name) for name in ("repository", "environment")}
            answer = {"skills": rest.call("skills.sync", **scope, **question.get("skills", {}))}
        else:
            answer = rest.call("plugin.context", session=session, has_bridge=True, **question)
    except RecollectError as error:
        if error.status == 401 and token and _replaces_token(connection, token, deadline):
            return Response(Answer())
        notice = _handle_failure(connection, error, waited=time.monotonic() - started)
        return Response(Answer(notice=notice))
    signals.end_outage(connection)
    if any(item.get("anchors") for item in answer.get("items") or ()):
        # Here, because most answers have no code to check.
        from recollect_client._hook.outdated import mark_outdated

        with suppress(OSError, RecollectError):
            mark_outdated(answer, workspace, in_scope=True)
    return _response_from(answer, question)


def _renewed_token(connection: Connection, deadline: float) -> str:
    """Have the uploader get the hooks' token, since a hook must not open the keychain."""
    since = time.time()
    start_uploader(connection)
    patience = deadline - _LEAST_REQUEST_SECONDS - time.monotonic()
    return await_token(connection, since=since, timeout=patience)


def _replaces_token(connection: Connection, refused: str, deadline: float) -> bool:
    """Drop a token that the server refused, and return whether the device got another.

    A restored server still knows the device, but no token that is newer than its backup.
    """
    try:
        discard_token(connection)
        return _renewed_token(connection, deadline) != refused
    except (OSError, RecollectError):
        return False


def _handle_failure(connection: Connection, error: RecollectError, *, waited: float) -> str:
    """Record the outage, start a local server that is down, and return the user's notice."""
    # Here, because only a failed request needs it.
    from recollect_client._local.autostart import start_in_background

    notice = signals.note_failure(connection, error, waited=waited)
    with suppress(OSError):
        if not error.status and start_in_background(connection):
            return notice and _STARTING
    return notice


def _response_from(answer: dict[str, Any], question: dict[str, Any]) -> Response:
    is_start = question["event"] == "session_start"
    # Compacting and clearing start a session again, for a user who has already been told.
    is_opening = is_start and question["source"] in ("startup", "resume")
    notice = _ONLY_RECALLS if is_opening and answer.get("captures") is False else ""
    return Response(
        Answer(text_of(answer, "context"), notice, summary=text_of(answer, "summary")),
        manifest=answer.get("skills"),
        task=text_of(answer, "task"),
        allows_checkpoints=answer.get("checkpoints") is True,
        has_briefing=(is_start and "defers" not in question) or answer.get("briefed") is True,
        needs_upkeep=answer.get("upkeep") is True,
    )
