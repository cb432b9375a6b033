"""A hook's one request: ask the Brain what the agent should know now."""

import time

from recollect_client import _quick_json as json
from recollect_client._activity import Activity, Answer, Event, Prompt, SessionStart
from recollect_client._background import start_uploader
from recollect_client._connections import Connection
from recollect_client._errors import Ignoring, RecollectError
from recollect_client._hook_tokens import await_token, discard_token, read_token
from recollect_client._outages import end_outage, is_paused, note_failure
from recollect_client._typing import Any
from recollect_client._workspace import Workspace
from recollect_client.redaction import scrub_and_clip
from recollect_client.text import clip

# However late the request starts, it gets this long, or a busy laptop would pass for an outage.
_LEAST_REQUEST_SECONDS = 0.3
_PROMPT_CHARACTERS = 256_000
# The server takes 2 MB, and a proxy in front of it often only 1.
_PROMPT_BYTES = 900_000
_ONLY_RECALLS = (
    "This session recalls, but is not captured. Capture needs the writer role, which a manager of "
    "the Brain can give, and a token that is not read-only."
)


def question_for(activity: Activity, event: Event | None) -> dict[str, str] | None:
    """Ask only about what was captured, scrubbed alike, so that nothing private leaves here."""
    match activity, event:
        case SessionStart(source), _:
            return {"event": "session_start", "source": source}
        case Prompt(text), {"kind": "prompt"}:
            return {"event": "prompt", "prompt": _prompt_to_send(text)}
        case _, {"kind": "read", "path": path}:
            return {"event": "file_read", "path": path}
        case _, {"kind": "command", "ok": False, "command": command, "text": output}:
            return {"event": "command_failed", "command": command, "output": output}
    return None


def fetch_context(
    workspace: Workspace, session: dict[str, Any], question: dict[str, str], *, deadline: float
) -> Answer:
    """Return the context, or at most a notice. `deadline` is on the monotonic clock."""
    connection = workspace.connection
    token = read_token(connection).value
    if is_paused(connection, has_token=bool(token)):
        return Answer()
    from recollect_client.client import Client

    started = time.monotonic()
    try:
        token = token or _renewed_token(connection, deadline - _LEAST_REQUEST_SECONDS)
        timeout = max(deadline - time.monotonic(), _LEAST_REQUEST_SECONDS)
        client = Client(connection.url, connection.brain, token, timeout=timeout)
        answer = client.call("plugin.context", session=session, **question)
    except RecollectError as error:
        # An older server does not know this question, and that is no outage.
        if error.code == "invalid" and question["event"] == "command_failed":
            return Answer()
        if error.status == 401:
            with Ignoring(OSError):
                discard_token(connection)
        return Answer(notice=note_failure(connection, error, waited=time.monotonic() - started))
    end_outage(connection)
    if answer.get("items"):
        from recollect_client._checkout_checks import mark_outdated

        with Ignoring(OSError, RecollectError):
            mark_outdated(answer, workspace)
    context = answer.get("context")
    # Compacting and clearing start a session again, for a user who has already been told.
    is_opening = question.get("source") in ("startup", "resume")
    return Answer(
        context=context if isinstance(context, str) else "",
        notice=_ONLY_RECALLS if is_opening and answer.get("captures") is False else "",
    )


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
