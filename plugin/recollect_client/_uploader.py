"""Send a connection's queued events, in order, from one process at a time."""

import os
import threading
import time

from recollect_client._connections import Connection, environment_connection
from recollect_client._credentials import current_token, post_as_agent
from recollect_client._errors import Ignoring, RecollectError
from recollect_client._files import TryLock, log_failure
from recollect_client._note_signals import set_note_signal
from recollect_client._outages import note_upload_succeeded
from recollect_client._queue import Batch, Queue, open_queue

_REQUEST_SECONDS = 15
_LIFETIME_SECONDS = 120
_LONGEST_RETRY_SECONDS = 30
_RETRIES = 2
# These refusals are about the moment or the credential, not about the events.
_PASSING_STATUSES = (401, 408, 429)
# These are about the whole Brain, so smaller batches would fare no better.
_BRAIN_STATUSES = (403, 404)


def run_uploader(url: str, brain: str) -> None:
    """Be the detached process that hooks start. What it cannot send waits for the next one."""
    # A keychain that waits for its password must not hold the lock for good.
    watchdog = threading.Timer(_LIFETIME_SECONDS, os._exit, [1])
    watchdog.daemon = True
    watchdog.start()
    try:
        upload(environment_connection() or Connection(url, brain))
    except Exception as error:
        log_failure("upload", error)


def upload(connection: Connection) -> bool:
    """Empty the connection's queue. Return False if another process is doing that."""
    with open_queue() as queue:
        while True:
            with TryLock(connection.key) as is_free:
                if not is_free:
                    return False
                # Even with nothing to send: a hook may be waiting for its token.
                current_token(connection)
                while batch := queue.next_batch(connection.key):
                    _send(queue, connection, batch)
            # A hook that found the lock taken started no uploader. It had queued its event by
            # then, so one more look after letting go cannot miss it.
            if not queue.next_batch(connection.key):
                return True


def _send(queue: Queue, connection: Connection, batch: Batch) -> None:
    event_ids = [event["id"] for event in batch.events]
    try:
        rejected = _post(connection, batch)
    except RecollectError as error:
        if not _rejects_events(error):
            raise
        if len(event_ids) > 1 and error.status not in _BRAIN_STATUSES:
            middle = len(event_ids) // 2
            _send(queue, connection, Batch(batch.session, batch.events[:middle]))
            _send(queue, connection, Batch(batch.session, batch.events[middle:]))
            return
        rejected = dict.fromkeys(event_ids, error.message)
    if rejected:
        queue.set_aside(connection.key, rejected)
    queue.remove(connection.key, [event_id for event_id in event_ids if event_id not in rejected])


def _rejects_events(error: RecollectError) -> bool:
    is_refusal = 400 <= error.status < 500 and error.status not in _PASSING_STATUSES
    return is_refusal and error.code != "renewal_failed"


def _post(connection: Connection, batch: Batch, retries: int = _RETRIES) -> dict[str, str]:
    """Return the server's reason for each event that it rejected."""
    try:
        answer = post_as_agent(
            connection, "plugin/capture", batch._asdict(), timeout=_REQUEST_SECONDS
        )
    except RecollectError as error:
        if error.status != 429 or not retries or error.retry_after > _LONGEST_RETRY_SECONDS:
            raise
        time.sleep(error.retry_after or 1)
        return _post(connection, batch, retries - 1)
    # Events are deleted on this answer, so a bare 200 from something else is not enough.
    if "accepted" not in answer:
        raise RecollectError("bad_answer", f"{connection.url} did not confirm the upload.")
    note_upload_succeeded(connection)
    with Ignoring(OSError):
        set_note_signal(connection, batch.session["id"], waiting=bool(answer.get("notes_waiting")))
    return {item["id"]: str(item["reason"]) for item in answer.get("rejected", [])}
