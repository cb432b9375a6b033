"""Queue a hook's events. A disk that refuses them must not cost the agent its memory too."""

import os

from recollect_client._activity import Event
from recollect_client._connections import Connection
from recollect_client._errors import Ignoring, RecollectError
from recollect_client._files import client_path, file_key, log_failure, open_private, remove
from recollect_client._typing import Any

# Other writers hold the queue for milliseconds, so only a burst of hooks on an overloaded machine
# waits long for it. Being late is then better than losing the event.
_QUEUE_SECONDS = 6


def enqueue(
    connection: Connection, session: dict[str, Any], events: list[Event], *, is_prompt: bool
) -> str:
    """Return a notice for the first prompt of a session that cannot be queued."""
    # Here, so that SQLite loads while the server works.
    from recollect_client._queue import open_queue

    # Empty and in an existing folder, so that even a full disk has room for it.
    told = client_path("locks", f"{file_key(session['id'])}.told")
    try:
        with open_queue(_QUEUE_SECONDS) as queue:
            for event in events:
                queue.add(connection, session, event)
    except (OSError, RecollectError) as error:
        log_failure("hook", error)
        if not is_prompt or os.path.exists(told):
            return ""
        with Ignoring(OSError):
            os.close(open_private(told, os.O_WRONLY))
        return f"This session is not captured for now. {error}"
    with Ignoring(OSError):
        remove(told)
    return ""
