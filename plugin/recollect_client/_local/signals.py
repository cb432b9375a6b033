"""Files by which hooks and the uploader tell each other of outages, waiting notes and lost answers.

An outage is recorded so that the user is told once, and hooks stop waiting for the server.
"""

import os
import time
from contextlib import suppress
from typing import Any

from recollect_client._local.connections import Connection
from recollect_client._shared import files
from recollect_client._shared.errors import RecollectError

_FIRST_PAUSE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 600
# A failure quicker than this costs a prompt nothing, so the next hook may simply try again.
_NOTICEABLE_SECONDS = 0.5
_MOST_LOST = 50
# A slow server may finish a request after it was told of the loss, so it is told for this long.
_SLOWEST_ANSWER_SECONDS = 120
_KEPT_SECONDS = 35 * 24 * 3600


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
        return connection.sign_in_notice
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


class Deliveries:
    """Tracks the answers that a hook asked for and never handed to its host.

    A hook keeps a locked file for its question until it has printed the answer. The system releases
    the lock however the hook ends, so a file that is free stands for a lost answer, and one that is
    locked for a hook that is still at work. An empty file stands for nothing.
    """

    def __init__(self, connection: Connection, session: dict[str, Any], subagent: str = "") -> None:
        names = (connection.key, session["host"], session["id"], session.get("repository") or "")
        self._folder = files.client_path("deliveries", files.file_key(*names))
        self._agent = f"agent {subagent}".encode(errors="replace")
        self._held: dict[str, int] = {}
        self._started_at = time.time()
        self._key = ""

    def lost(self, *, of_every_agent: bool = False) -> list[str]:
        """Return the keys of this agent's lost answers, oldest first."""
        with suppress(OSError):
            for key in sorted(os.listdir(self._folder)):
                if len(self._held) < _MOST_LOST:
                    self._hold_if_lost(key, of_every_agent)
        return list(self._held)

    def begin(self) -> str:
        """Return a fresh key, whose answer counts as lost until it is released as answered."""
        self._key = f"{int(self._started_at)}-{os.urandom(8).hex()}"
        with suppress(OSError):
            descriptor = files.open_private(os.path.join(self._folder, self._key), os.O_RDWR)
            self._held[self._key] = descriptor
            if files.try_to_lock(descriptor):
                os.write(descriptor, self._agent)
        return self._key

    def release(self, *, was_answered: bool) -> None:
        """Unlock the files. `was_answered` says that the host got the server's answer."""
        for key, descriptor in self._held.items():
            with suppress(OSError):
                age = self._started_at - os.fstat(descriptor).st_mtime
                is_settled = was_answered and (key == self._key or age > _SLOWEST_ANSWER_SECONDS)
                if is_settled:
                    # Another hook may have opened it already, and would get the lock next.
                    os.ftruncate(descriptor, 0)
                os.close(descriptor)
                if is_settled:
                    os.remove(os.path.join(self._folder, key))
        self._held = {}

    def _hold_if_lost(self, key: str, of_every_agent: bool) -> None:
        with suppress(OSError):
            descriptor = os.open(os.path.join(self._folder, key), os.O_RDWR)
            # Size first: locking an empty file would keep its own hook from doing so.
            is_lost = os.fstat(descriptor).st_size and files.try_to_lock(descriptor)
            agent = os.read(descriptor, 1024) if is_lost else b""
            if agent and (of_every_agent or agent == self._agent):
                self._held[key] = descriptor
            else:
                os.close(descriptor)


def prune_deliveries() -> None:
    """Delete the folders of sessions that have asked nothing for weeks."""
    with suppress(OSError), os.scandir(files.client_path("deliveries")) as folders:
        for folder in folders:
            if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                import shutil  # Here, since few hooks get this far.

                shutil.rmtree(folder.path, ignore_errors=True)
