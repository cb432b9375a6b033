"""`recollect hook HOST`: queue what happened, and answer with what the Brain knows.

A hook never gets in the agent's way. It raises nothing, makes at most one request, and imports
only the standard library.
"""

import hashlib
import json
import os
import sys
import time
from datetime import UTC, datetime
from typing import Any

from recollect_client._activity import Activity, Answer, HostEvent, Prompt, SessionStart
from recollect_client._background import start_uploader
from recollect_client._capture import Event, capture
from recollect_client._connections import Connection
from recollect_client._context import fetch_context
from recollect_client._errors import RecollectError
from recollect_client._files import log_failure
from recollect_client._hook_tokens import read_token
from recollect_client._hosts import ADAPTERS
from recollect_client._queue import open_queue
from recollect_client._workspace import find_workspace
from recollect_client.text import clean_json

# Waiting for the server ends by then, which leaves time to start and stop within 2 s.
_WAIT_SECONDS = 1.4
# Other writers hold the queue for milliseconds, so only a burst of hooks on an overloaded machine
# waits long for it. Being late is then better than losing the event.
_QUEUE_SECONDS = 6


def run_hook(host: str) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    if not (adapter := ADAPTERS.get(host)):
        return
    try:
        raw_payload = sys.stdin.buffer.read()
        payload = json.loads(raw_payload.decode("utf-8-sig", "replace"))
        if not (host_event := adapter.parse_event(payload)):
            return
        # The same payload delivered twice is the same event.
        event_id = hashlib.sha256(raw_payload.strip()).hexdigest()
        answer = _handle(host, host_event, event_id, deadline)
        if output := adapter.format_answer(payload, answer):
            # Not through sys.stdout, whose failed flush at exit would change the exit code.
            with open(os.dup(sys.stdout.fileno()), "w", encoding="ascii") as stdout:
                stdout.write(json.dumps(output) + "\n")
    except Exception as error:
        log_failure("hook", error)


def _handle(host: str, host_event: HostEvent, event_id: str, deadline: float) -> Answer:
    at = datetime.now(UTC).isoformat(timespec="microseconds")
    activity = host_event.activity
    is_start = isinstance(activity, SessionStart)
    try:
        workspace = find_workspace(host_event.working_folder, host_event.project_folder)
    except RecollectError as error:
        return Answer(notice=error.message if is_start else "")
    if not workspace:
        return Answer()
    connection = workspace.connection
    repository = workspace.describe_repository(refresh=is_start)
    session = clean_json({"host": host, "id": host_event.session_id, **repository})

    answer = Answer()
    event = capture(activity, workspace)
    problem = event and _enqueue(connection, session, {"id": event_id, "at": at, **event})
    if question := _question(activity, event):
        answer = fetch_context(connection, {"session": session, **question}, deadline=deadline)
    if problem and isinstance(activity, Prompt):
        answer = answer._replace(notice=f"This prompt was not captured. {problem}")
    try:
        if event or (is_start and _has_background_work(connection)):
            start_uploader(connection)
    except (OSError, RecollectError) as error:
        log_failure("hook", error)
    return answer


def _enqueue(connection: Connection, session: dict[str, Any], event: Event) -> str:
    """Return what went wrong, if anything: a full disk must not cost the agent its memory too."""
    try:
        with open_queue(_QUEUE_SECONDS) as queue:
            queue.add(connection, session, event)
    except (OSError, RecollectError) as error:
        log_failure("hook", error)
        return str(error)
    return ""


def _has_background_work(connection: Connection) -> bool:
    if read_token(connection).needs_renewal:
        return True
    with open_queue(timeout=0.1) as queue:
        return any(backlog.key == connection.key for backlog in queue.backlogs())


def _question(activity: Activity, event: Event | None) -> dict[str, str] | None:
    """Ask only with what was captured, so that nothing private leaves in a query either."""
    if isinstance(activity, SessionStart):
        return {"event": "session_start", "source": activity.source}
    match event:
        case {"kind": "prompt", "text": text}:
            return {"event": "prompt", "prompt": text}
        case {"kind": "read", "path": path}:
            return {"event": "file_read", "path": path}
    return None
