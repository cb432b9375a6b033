"""A hook's one request: ask the Brain what the agent should know now."""

import json
import time
from typing import Any, NamedTuple

from recollect_client._hosts.payloads import text_of
from recollect_client._local.background import start_uploader
from recollect_client._local.connections import Connection
from recollect_client._local.credentials import await_token, discard_token, read_token
from recollect_client._local.signals import (
    Deliveries,
    end_outage,
    is_paused,
    note_failure,
    take_note_signal,
)
from recollect_client._local.workspace import Workspace
from recollect_client._shared.errors import Ignoring, RecollectError
from recollect_client._shared.events import (
    Answer,
    Command,
    Edit,
    Event,
    HostEvent,
    Load,
    Prompt,
    Read,
    Reply,
    SessionStart,
    SubagentStart,
    ToolCall,
)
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
    host_event: HostEvent, events: list[Event], connection: Connection, deliveries: Deliveries
) -> dict[str, Any] | None:
    """Ask only about what was captured, scrubbed alike, so that nothing private leaves here."""
    question: dict[str, Any] | None
    match host_event.activities[0]:
        case Load():
            return {"event": "load"}
        case SessionStart(source):
            question = {"event": "session_start", "source": source}
        case SubagentStart(source):
            question = {"event": "subagent_start", "source": source}
        case Prompt(text) | Reply(text) if events and host_event.is_prompt:
            question = {"event": "prompt", "prompt": _prompt_to_send(text)}
        case Command() | Edit() | Read() | ToolCall() if events:
            question = _question_on_tool(events)
            if not host_event.in_subagent and take_note_signal(connection, host_event.session_id):
                question = question or {"event": "tool_use"}
        case _:
            return None
    is_identified = host_event.subagent or not host_event.in_subagent
    if is_identified and (lost := deliveries.lost()):
        question = (question or {"event": "tool_use"}) | {"lost": lost}
    agent = {"in_subagent": host_event.in_subagent, "subagent": host_event.subagent}
    return question and question | agent


def ask(
    workspace: Workspace,
    session: dict[str, Any],
    question: dict[str, Any],
    deliveries: Deliveries,
    *,
    deadline: float,
) -> Response:
    """Send the question. `deadline` is on the monotonic clock."""
    connection = workspace.connection
    token = read_token(connection).value
    if is_paused(connection, has_token=bool(token)):
        return Response(Answer())
    if question["event"] != "load":
        question = question | {"delivery": deliveries.begin()}
    started = time.monotonic()
    try:
        answer = _request(connection, token, session, question, deadline)
    except RecollectError as error:
        # An older server may not know a question about a tool, and that is no outage.
        if error.code == "invalid" and question["event"] not in ("session_start", "prompt"):
            return Response(Answer())
        if error.status == 401:
            with Ignoring(OSError):
                discard_token(connection)
        notice = note_failure(connection, error, waited=time.monotonic() - started)
        if not error.status and _start_local_server(connection):
            notice = notice and _STARTING
        return Response(Answer(notice=notice))
    end_outage(connection)
    if answer.get("items"):
        from recollect_client._hook.outdated import mark_outdated

        with Ignoring(OSError, RecollectError):
            mark_outdated(answer, workspace, in_scope=True)
    # Compacting and clearing start a session again, for a user who has already been told.
    is_start = question["event"] == "session_start"
    is_opening = is_start and question["source"] in ("startup", "resume")
    notice = _ONLY_RECALLS if is_opening and answer.get("captures") is False else ""
    return Response(
        Answer(text_of(answer, "context"), notice, summary=text_of(answer, "summary")),
        answer.get("skills"),
        text_of(answer, "task"),
        answer.get("checkpoints") is True,
        is_start or answer.get("briefed") is True,
        answer.get("upkeep") is True,
    )


def _start_local_server(connection: Connection) -> bool:
    from recollect_client._local.autostart import start_in_background

    with Ignoring(OSError):
        return start_in_background(connection)
    return False


def _question_on_tool(events: list[Event]) -> dict[str, Any] | None:
    if events[0]["kind"] == "command" and not events[0]["ok"]:
        return {
            "event": "command_failed",
            "command": events[0]["command"],
            "output": events[0]["text"],
        }
    if events[0]["kind"] == "command":
        # Codex reads files by commands.
        read = [event["path"] for event in events if event["kind"] == "read"]
        return {"event": "command", "command": events[0]["command"], "paths": read[:_MOST_PATHS]}
    for kind in ("edit", "read"):
        if paths := [event["path"] for event in events if event["kind"] == kind]:
            return {"event": f"file_{kind}", "paths": paths[:_MOST_PATHS]}
    return None


def _request(
    connection: Connection,
    token: str,
    session: dict[str, Any],
    question: dict[str, Any],
    deadline: float,
) -> dict[str, Any]:
    from recollect_client._local.http import Rest

    token = token or _renewed_token(connection, deadline - _LEAST_REQUEST_SECONDS)
    timeout = max(deadline - time.monotonic(), _LEAST_REQUEST_SECONDS)
    rest = Rest(connection.url, connection.brain, token, timeout=timeout)
    if question["event"] != "load":
        return rest.call("plugin.context", session=session, **question)
    scope = {name: session.get(name) for name in ("repository", "environment")}
    return {"skills": rest.call("skills.sync", **scope, **question.get("skills", {}))}


def _prompt_to_send(text: str) -> str:
    """Keep far more than capture does: the error in a pasted log is often in its middle."""
    prompt = scrub_and_clip(text, _PROMPT_CHARACTERS)
    # JSON takes up to twelve bytes for a character.
    while (size := len(json.dumps(prompt))) > _PROMPT_BYTES:
        prompt = clip(prompt, len(prompt) * _PROMPT_BYTES // size * 9 // 10)
    return prompt


def _renewed_token(connection: Connection, deadline: float) -> str:
    since = time.time()
    start_uploader(connection)
    return await_token(connection, since=since, timeout=deadline - time.monotonic())
