"""Follow a live session's turns, and decide after which of them a checkpoint comes.

Only a prompt that the user sent opens a turn, and only an open turn can end in a checkpoint. So a
checkpoint never follows another, nor a scheduled prompt, and what it saves counts for no turn.
"""

import os

from recollect_client._activity import Event
from recollect_client._checkpoints import Pace
from recollect_client._files import client_path, read_state, write_state
from recollect_client._session_state import State

SWITCH = "RECOLLECT_CHECKPOINTS"
_SWITCH_VALUES = {
    **dict.fromkeys(("0", "false", "no", "off"), False),
    **dict.fromkeys(("1", "true", "yes", "on"), True),
}


def checkpoints_by_environment() -> bool | None:
    return _SWITCH_VALUES.get(os.environ.get(SWITCH, "").strip().lower())


def wants_checkpoints() -> bool:
    """Return whether this user takes reminders and checkpoints."""
    if (chosen := checkpoints_by_environment()) is not None:
        return chosen
    return read_state(client_path("settings.json")).get("checkpoints") is not False


def describe_checkpoints() -> str:
    source = "" if checkpoints_by_environment() is None else f", by {SWITCH}"
    return f"{'on' if wants_checkpoints() else 'off'}{source}"


def choose_checkpoints(*, wanted: bool) -> None:
    write_state(client_path("settings.json"), {"checkpoints": wanted})


class Turns:
    def __init__(self, state: State) -> None:
        self._state = state.setdefault("turn", {})
        self._pace = Pace(state.setdefault("pace", {}))

    def begin(self) -> None:
        self._state["is_open"] = True

    def note(self, events: list[Event]) -> None:
        for event in events:
            self._pace.note(event)

    def note_save(self) -> None:
        if self._state.get("is_open"):
            self._state["is_owed"] = False
            self._pace.note_save()

    def end(self, *, may_continue: bool) -> bool:
        """Return whether a checkpoint comes now. One that cannot waits for a turn that lets it."""
        if not self._state.pop("is_open", False):
            return False
        is_owed = self._state.get("is_owed", False)
        if is_owed and may_continue:
            # The pace starts again from here, as it does after any look back.
            self._pace.note_save()
        is_due = self._pace.end_turn() or is_owed
        self._state["is_owed"] = is_due and not may_continue
        return bool(is_due and may_continue)
