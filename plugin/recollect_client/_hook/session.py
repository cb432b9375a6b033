"""What one hook leaves for the next of its session and for the bridge, and when checkpoints come.

The state holds no text of a prompt or a reply.
"""

import json
import os
import time
from contextlib import ExitStack, suppress
from typing import Any

from recollect_client._shared import files
from recollect_client._shared.checkpoints import Pace
from recollect_client._shared.events import Event

State = dict[str, Any]

_LOCK_SECONDS = 2
# Longer than a host keeps a scheduled prompt.
_KEPT_SECONDS = 35 * 24 * 3600

SWITCH = "RECOLLECT_CHECKPOINTS"
_SWITCH_VALUES = {
    **dict.fromkeys(("0", "false", "no", "off"), False),
    **dict.fromkeys(("1", "true", "yes", "on"), True),
}


class LockedState:
    """A session's state, which one process at a time may change.

    Where the disk or the lock fails, it is empty or stays unsaved, and the hook goes on without it.
    """

    def __init__(self, host: str, session_id: str) -> None:
        self._key = files.file_key(host, session_id)
        self._path = _state_path(self._key)
        self._exits = ExitStack()
        self.is_saved = False

    def __enter__(self) -> State:
        try:
            self._exits.enter_context(files.client_lock(f"{self._key}.session", _LOCK_SECONDS))
        except OSError as error:
            files.log_failure("hook", error)
            return {}
        state = files.read_state(self._path)
        self._exits.callback(self._save, state, json.dumps(state))
        return state

    def __exit__(self, *exception: object) -> None:
        self._exits.close()

    def _save(self, state: State, stored: str) -> None:
        try:
            if json.dumps(state) != stored:
                files.write_state(self._path, state)
            self.is_saved = True
        except OSError as error:
            files.log_failure("hook", error)


def recent_states(seconds: float) -> list[State]:
    """Return the states that changed within that time, the latest first."""
    since = time.time() - seconds
    latest = sorted(_session_files(".json"), reverse=True)
    states = (files.read_state(path) for moment, path in latest if moment >= since)
    return [state for state in states if state]


def has_started(host: str, session_id: str) -> bool:
    """Return whether a hook has reported the session's start, and none its end since."""
    return bool(files.read_state(_state_path(files.file_key(host, session_id))).get("has_started"))


def note_scheduled(prompt: str) -> None:
    """Remember that an agent scheduled this prompt. It may fire in another session."""
    files.write_state(_scheduled_path(prompt), {})


def was_scheduled(prompt: str) -> bool:
    return os.path.exists(_scheduled_path(prompt))


def prune() -> None:
    """Delete what no session has touched for weeks."""
    since = time.time() - _KEPT_SECONDS
    for moment, path in _session_files(""):
        if moment < since:
            key = os.path.basename(path).partition(".")[0]
            with suppress(OSError):
                os.remove(path)
                os.remove(files.client_path("locks", f"{key}.session"))


def _state_path(key: str) -> str:
    return files.client_path("sessions", f"{key}.json")


def _scheduled_path(prompt: str) -> str:
    return files.client_path("sessions", f"{files.file_key(*prompt.split())}.scheduled")


def _session_files(suffix: str) -> list[tuple[float, str]]:
    """Return the modification time and path of each session file with this suffix."""
    found = []
    with suppress(OSError), os.scandir(files.client_path("sessions")) as entries:
        for entry in entries:
            # Another hook may replace or prune it meanwhile.
            with suppress(OSError):
                if entry.name.endswith(suffix):
                    found.append((entry.stat().st_mtime, entry.path))
    return found


def checkpoints_by_environment() -> bool | None:
    return _SWITCH_VALUES.get(os.environ.get(SWITCH, "").strip().lower())


def wants_checkpoints() -> bool:
    """Return whether this user takes reminders and checkpoints."""
    if (chosen := checkpoints_by_environment()) is not None:
        return chosen
    return files.read_state(files.client_path("settings.json")).get("checkpoints") is not False


def describe_checkpoints() -> str:
    source = "" if checkpoints_by_environment() is None else f", by {SWITCH}"
    return f"{'on' if wants_checkpoints() else 'off'}{source}"


def choose_checkpoints(*, wanted: bool) -> None:
    files.write_state(files.client_path("settings.json"), {"checkpoints": wanted})


class CheckpointSchedule:
    """Decides after which of a session's turns a checkpoint comes.

    Only a prompt that the user sent opens a turn, and only an open turn can end in a checkpoint. So
    one never follows another, nor a scheduled prompt, and what it saves counts for no turn.
    """

    def __init__(self, state: State) -> None:
        self._state = state.setdefault("turn", {})
        self._pace = Pace(state.setdefault("pace", {}))

    def begin_turn(self) -> None:
        self._state["is_open"] = True

    def note(self, events: list[Event]) -> None:
        for event in events:
            self._pace.note(event)

    def note_save(self) -> None:
        if self._state.get("is_open"):
            self._state["is_owed"] = False
            self._pace.note_save()

    def end_turn(self, *, may_continue: bool) -> bool:
        """Return whether a checkpoint comes now. One that cannot waits for a turn that lets it."""
        if not self._state.pop("is_open", False):
            return False
        is_owed = self._state.get("is_owed", False)
        if is_owed and may_continue:
            # The pace starts again from here, as it does after any save.
            self._pace.note_save()
        is_due = self._pace.end_turn() or is_owed
        self._state["is_owed"] = is_due and not may_continue
        return bool(is_due and may_continue)
