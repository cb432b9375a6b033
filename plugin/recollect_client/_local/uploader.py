"""Send a connection's queued events, in order, from one process at a time."""

import os
import threading
import time
from collections import Counter
from contextlib import suppress

from recollect_client._local import signals
from recollect_client._local.connections import Connection, environment_connection
from recollect_client._local.credentials import current_token, post_as_agent
from recollect_client._local.queue import Batch, Queue, open_queue
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import log_failure, try_client_lock

_REQUEST_SECONDS = 15
_LIFETIME_SECONDS = 120
_LONGEST_RETRY_SECONDS = 30
_RETRIES = 2
# These refusals are about the moment or the credential, not about the events.
_TEMPORARY_STATUSES = (401, 408, 429)
# These are about the whole Brain, so smaller batches would fare no better.
_BRAIN_STATUSES = (403, 404)
# A slow link, or a proxy that hangs up on a large body, may yet let a smaller one through.
_CUT_OFF_CODES, _CUT_OFF_STATUSES = ("timeout", "unreachable"), (502, 504)
# After this many failures in a row the fault is taken to be the session's, and then the server's.
_SUSPECTS_OF_A_SESSION, _MOST_SUSPECTS = 3, 7
_TOO_LARGE = "A proxy before the server refused the size (HTTP 413). Let it take bodies of 1 MB."


def run_uploader(url: str, brain: str) -> None:
    """Upload the queue, and log a failure. What is not sent waits for the next uploader."""
    # A keychain that waits for its password must not hold the lock for good.
    watchdog = threading.Timer(_LIFETIME_SECONDS, os._exit, [1])
    watchdog.daemon = True
    watchdog.start()
    try:
        connection = environment_connection() or Connection(url, brain)
        if upload(connection) and signals.has_timed_out(connection):
            # A start queues nothing, so no upload has shown that hooks may ask again.
            post_as_agent(connection, "workspace/list", {}, timeout=_REQUEST_SECONDS)
            signals.note_upload_succeeded(connection)
    except Exception as error:
        log_failure("upload", error)
    finally:
        watchdog.cancel()


def upload(connection: Connection) -> bool:
    """Empty the connection's queue. Return False if another process is doing that."""
    with open_queue() as queue:
        while True:
            with try_client_lock(connection.key) as is_free:
                if not is_free:
                    return False
                # Even with nothing to send: a hook may be waiting for its token.
                current_token(connection)
                _Upload(queue, connection).empty_queue()
            # A hook that found the lock taken started no uploader. It had queued its event by
            # then, so one more look after letting go cannot miss it.
            if not queue.next_batch(connection.key):
                return True


class _Upload:
    """One pass over a connection's queue.

    A server's crash or a proxy's refusal may be about one event, or about all. That event is only
    a suspect, and is set aside once the server has taken another and still fails on this one.
    """

    def __init__(self, queue: Queue, connection: Connection) -> None:
        self._queue = queue
        self._connection = connection
        self._suspects: list[tuple[Batch, RecollectError]] = []

    def empty_queue(self) -> None:
        while len(self._suspects) < _MOST_SUSPECTS and (batch := self._next_batch()):
            if not self._suspects:
                self._send(batch)
            elif self._send(batch.part(0, 1)):
                self._retry_suspects()
        if self._suspects:
            raise self._suspects[0][1]

    def _next_batch(self) -> Batch | None:
        sessions = Counter(batch.session["id"] for batch, _ in self._suspects)
        return self._queue.next_batch(
            self._connection.key,
            [batch.ids[0] for batch, _ in self._suspects],
            [session for session, count in sessions.items() if count >= _SUSPECTS_OF_A_SESSION],
        )

    def _send(self, batch: Batch) -> bool:
        """Send a batch, and return whether the server took it. The rest of it stays queued."""
        try:
            self._dequeue(batch, _post(self._connection, batch))
        except RecollectError as error:
            is_single, reason = len(batch.events) == 1, _rejection(error)
            was_cut_off = error.code in _CUT_OFF_CODES or error.status in _CUT_OFF_STATUSES
            if reason and (is_single or error.status in _BRAIN_STATUSES):
                self._dequeue(batch, dict.fromkeys(batch.ids, reason))
            elif is_single and _is_suspicious(error):
                self._suspects.append((batch, error))
            elif not is_single and (reason or _is_suspicious(error) or was_cut_off):
                self._send_in_parts(batch)
            else:
                raise
            return False
        return True

    def _send_in_parts(self, batch: Batch) -> None:
        """Send the first event alone and then two halves, so that an outage costs one more try."""
        middle = len(batch.events) // 2 + 1
        for part in (batch.part(0, 1), batch.part(1, middle), batch.part(middle)):
            if part.events and not self._suspects:
                self._send(part)

    def _retry_suspects(self) -> None:
        """Send the suspects again, and reject those that still fail."""
        suspects, self._suspects = self._suspects, []
        for batch, _ in suspects:
            self._send(batch)
        while self._suspects:
            batch, error = self._suspects.pop()
            self._dequeue(batch, dict.fromkeys(batch.ids, error.message))

    def _dequeue(self, batch: Batch, rejected: dict[str, str]) -> None:
        """Take the batch out of the queue, setting its rejected events aside."""
        key = self._connection.key
        if rejected:
            self._queue.set_aside(key, rejected)
        self._queue.remove(key, [event_id for event_id in batch.ids if event_id not in rejected])


def _rejection(error: RecollectError) -> str:
    """Return the reason if the error is about the events themselves, or else ""."""
    if not _is_refusal(error):
        return ""
    if error.code == "bad_answer":
        return _TOO_LARGE if error.status == 413 else ""
    return error.message


def _is_suspicious(error: RecollectError) -> bool:
    return _is_refusal(error) or (error.status == 500 and error.code != "renewal_failed")


def _is_refusal(error: RecollectError) -> bool:
    is_refusal = 400 <= error.status < 500 and error.status not in _TEMPORARY_STATUSES
    return is_refusal and error.code != "renewal_failed"


def _post(connection: Connection, batch: Batch, retries: int = _RETRIES) -> dict[str, str]:
    """Upload a batch, and return the server's reason for each event that it rejected."""
    body = batch._asdict()
    if batch.events[-1].get("kind") == "session_end":
        # The session has no hook left to report its lost answers.
        deliveries = signals.Deliveries(connection, batch.session)
        body["lost"] = deliveries.lost(of_every_agent=True)
        deliveries.release(was_answered=False)
    try:
        answer = post_as_agent(connection, "plugin/capture", body, timeout=_REQUEST_SECONDS)
    except RecollectError as error:
        if error.status != 429 or not retries or error.retry_after > _LONGEST_RETRY_SECONDS:
            raise
        time.sleep(error.retry_after or 1)
        return _post(connection, batch, retries - 1)
    # Events are deleted on this answer, so a bare 200 from something else is not enough.
    if "accepted" not in answer:
        raise RecollectError("bad_answer", f"{connection.url} did not confirm the upload.")
    with suppress(OSError):
        signals.note_upload_succeeded(connection)
        has_notes = bool(answer.get("notes_waiting"))
        signals.set_note_signal(connection, batch.session["id"], waiting=has_notes)
    return {item["id"]: str(item["reason"]) for item in answer.get("rejected", [])}
