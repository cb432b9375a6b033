"""Files by which hooks and the uploader tell each other of an outage, and of waiting notes.

An outage is recorded so that the user is told once, and hooks stop waiting for the server.
"""

import os
import time
from contextlib import suppress

from recollect_client._local.connections import Connection
from recollect_client._shared import files
from recollect_client._shared.errors import RecollectError

_FIRST_PAUSE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 600
# A failure quicker than this costs a prompt nothing, so the next hook may simply try again.
_NOTICEABLE_SECONDS = 0.5


def is_paused(connection: Connection, *, has_token: bool) -> bool:
    """Return whether hooks are to skip their request for now."""
    outage = files.read_state(_outage_path(connection))
    if outage.get("code") == "renewing" and has_token:
        return False
    return bool(0 < outage.get("retry_at", 0) - time.time() <= _LONGEST_PAUSE_SECONDS)


def has_timed_out(connection: Connection) -> bool:
    """Return whether hooks are paused only because an answer came too late."""
    outage = files.read_state(_outage_path(connection))
    return outage.get("code") == "timeout" and bool(outage.get("retry_at"))


def note_failure(connection: Connection, error: RecollectError, *, waited: float) -> str:
    """Record a hook's failed request. Return the notice, or "" if the user has had it."""
    outage = files.read_state(_outage_path(connection))
    topic = "sign_in" if error.status == 401 else "unavailable"
    told = outage.get("told", [])
    pause = error.retry_after
    if waited > _NOTICEABLE_SECONDS or error.code in ("timeout", "renewing"):
        pause = max(pause, _FIRST_PAUSE_SECONDS, 2 * outage.get("pause", 0))
    pause = min(pause, _LONGEST_PAUSE_SECONDS)
    outage = {"code": error.code, "told": sorted({*told, topic}), "pause": pause}
    with suppress(OSError):
        files.write_state(_outage_path(connection), outage | {"retry_at": time.time() + pause})
    if topic in told:
        return ""
    if topic == "sign_in":
        return f"{connection.url} no longer accepts this device. {connection.sign_in_remedy}"
    return f"{error} Memory is off for now, and events are queued on this machine."


def note_upload_succeeded(connection: Connection) -> None:
    outage = files.read_state(_outage_path(connection))
    if outage.get("code") in ("unreachable", "renewing"):
        end_outage(connection)
    elif outage.get("retry_at"):
        # Uploads can work while recall does not: let hooks try, but do not tell the user again.
        files.write_state(_outage_path(connection), outage | {"retry_at": 0})


def end_outage(connection: Connection) -> None:
    with suppress(OSError):
        files.remove(_outage_path(connection))


def _outage_path(connection: Connection) -> str:
    return files.client_path("outages", f"{connection.key}.json")


def set_note_signal(connection: Connection, session_id: str, *, waiting: bool) -> None:
    """Tell a session's next hook whether notes wait for it, as an upload has learnt.

    A session that only searches or fetches thus gets its notes, without a request for each call.
    """
    if waiting:
        files.write_private(_signal_path(connection, session_id), "")
    else:
        files.remove(_signal_path(connection, session_id))


def take_note_signal(connection: Connection, session_id: str) -> bool:
    """Return whether notes wait for the session, and clear the signal."""
    try:
        os.remove(_signal_path(connection, session_id))
    except OSError:
        return False
    return True


def _signal_path(connection: Connection, session_id: str) -> str:
    return files.client_path("notes", files.file_key(connection.key, session_id))
