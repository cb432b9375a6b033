"""`recollect flush`: upload the queue now, and say what is left and why."""

import time
from argparse import Namespace

from recollect_client._local import connections
from recollect_client._local.autostart import start_and_wait
from recollect_client._local.connections import Connection
from recollect_client._local.queue import DAMAGED, Backlog, Queue, open_queue
from recollect_client._local.uploader import upload
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import counted, tell

_LOCK_WAIT_SECONDS = 60


def run(options: Namespace) -> int:
    is_empty = True
    with open_queue() as queue:
        if options.retry:
            queue.restore_rejected()
        for backlog in queue.backlogs():
            if problem := _upload_backlog(queue, backlog):
                is_empty = False
                tell(f"Events for {backlog.brain} at {backlog.url} are still queued. {problem}")
        if options.discard:
            print(f"Discarded {counted(queue.clear(), 'event')}.")
            return 0
        for reason, count in queue.rejections().items():
            events, discard = counted(count, "event"), "`recollect flush --discard`"
            if reason == DAMAGED:
                tell(f"Damage to the queue spoiled {events}. Delete with {discard}.")
            else:
                remedy = f"Resend with `recollect flush --retry`, or delete with {discard}."
                tell(f"The server rejected {events}: {reason}\n{remedy}")
    if is_empty:
        print("The queue is empty.")
    return 0 if is_empty else 1


def flush_connection(connection: Connection) -> str | None:
    """Upload one connection's events. Return what prevented that, if anything did."""
    with open_queue() as queue:
        own = [backlog for backlog in queue.backlogs() if backlog.key == connection.key]
        return _upload_backlog(queue, own[0]) if own else None


def _upload_backlog(queue: Queue, backlog: Backlog) -> str | None:
    """Upload the events. Return what prevented that, if anything did."""
    known = [connections.environment_connection(), *connections.connected_folders().values()]
    candidates = [c for c in known if c and (c.url, c.brain) == (backlog.url, backlog.brain)]
    # The connection that queued the events, or else another to the same Brain.
    connection = min(candidates, key=lambda each: each.key != backlog.key, default=None)
    if not connection:
        return (
            "Set the RECOLLECT_URL, RECOLLECT_BRAIN and RECOLLECT_TOKEN that they were queued "
            "with, or delete them with `recollect flush --discard`."
        )
    if connection.key != backlog.key:
        queue.reassign(backlog.key, connection)
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    try:
        start_and_wait(connection.url)
        while not upload(connection):
            if time.monotonic() > deadline:
                return "Another upload is still running. Try again shortly."
            time.sleep(0.05)
    except RecollectError as error:
        return connection.sign_in_notice if error.status == 401 else error.message
    return None
