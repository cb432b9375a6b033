"""What one hook leaves for the next of its session, and for the bridge. It holds nobody's words."""

import os
import time

from recollect_client._errors import Ignoring
from recollect_client._files import (
    Lock,
    client_path,
    file_key,
    log_failure,
    read_state,
    write_state,
)
from recollect_client._quick_json import dumps
from recollect_client._typing import Any

State = dict[str, Any]

_LOCK_SECONDS = 2
# Longer than a host keeps a scheduled prompt.
_KEPT_SECONDS = 35 * 24 * 3600


class LockedState:
    """A session's state, which one process at a time may change.

    Where the disk or the lock fails, it is empty or stays unsaved, and the hook goes on without it.
    """

    def __init__(self, host: str, session_id: str) -> None:
        self._key = file_key(host, session_id)
        self._path = client_path("sessions", f"{self._key}.json")
        self._lock: Lock | None = None
        self._state: State = {}
        self._stored = ""
        self.is_saved = False

    def __enter__(self) -> State:
        try:
            lock = Lock(f"{self._key}.session", _LOCK_SECONDS)
            lock.__enter__()
        except OSError as error:
            log_failure("hook", error)
        else:
            self._lock, self._state = lock, read_state(self._path)
            self._stored = dumps(self._state)
        return self._state

    def __exit__(self, *exception: object) -> None:
        if not self._lock:
            return
        try:
            if dumps(self._state) != self._stored:
                write_state(self._path, self._state)
            self.is_saved = True
        except OSError as error:
            log_failure("hook", error)
        finally:
            self._lock.__exit__()


def recent_states(seconds: float) -> list[State]:
    """Return the states that changed within that time, the latest first."""
    since = time.time() - seconds
    files = sorted(_changed_at(".json"), reverse=True)
    return [state for moment, path in files if moment >= since and (state := read_state(path))]


def note_scheduled(prompt: str) -> None:
    """Keep a mark of a prompt that an agent scheduled. It may fire in another session."""
    write_state(_scheduled_path(prompt), {})


def was_scheduled(prompt: str) -> bool:
    return os.path.exists(_scheduled_path(prompt))


def prune() -> None:
    """Delete what no session has touched for weeks."""
    since = time.time() - _KEPT_SECONDS
    for moment, path in _changed_at(""):
        if moment < since:
            key = os.path.basename(path).partition(".")[0]
            with Ignoring(OSError):
                os.remove(path)
                os.remove(client_path("locks", f"{key}.session"))


def _scheduled_path(prompt: str) -> str:
    return client_path("sessions", f"{file_key(*prompt.split())}.scheduled")


def _changed_at(suffix: str) -> list[tuple[float, str]]:
    found = []
    with Ignoring(OSError), os.scandir(client_path("sessions")) as entries:
        for entry in entries:
            # Another hook may replace or prune it meanwhile.
            with Ignoring(OSError):
                if entry.name.endswith(suffix):
                    found.append((entry.stat().st_mtime, entry.path))
    return found
