import pytest

from recollect_client._shared.checkpoints import Pace
from tests.support.sessions import edit, fails, passes, prompt

WORK = [prompt("Add the export"), edit()]
TALK = [prompt("Welchen Bus nehmen wir?")]
COMMIT = [*WORK, passes("git add . && git -C shop commit -m x")]


def due_after(*turns):
    pace, due = Pace({}), []
    for number, turn in enumerate(turns, 1):
        for event in turn:
            pace.note(event) if event != "save" else pace.note_save()
        due += [number] * pace.end_turn()
    return due


@pytest.mark.parametrize(
    ("turns", "due"),
    [
        pytest.param([WORK, WORK], [], id="plain work"),
        pytest.param([[prompt("Don't touch the tests"), edit()]], [], id="nothing to correct yet"),
        pytest.param([WORK, [prompt("No, use NATS instead"), edit()]], [2], id="a correction"),
        pytest.param([COMMIT], [1], id="a commit"),
        pytest.param([[*WORK, fails("git commit")]], [], id="a commit that failed"),
        pytest.param([[fails("make"), edit(), passes("make")]], [], id="an easy fix"),
        pytest.param([[fails("make"), edit()] * 2 + [passes("make")]], [1], id="a hard-won fix"),
        pytest.param([TALK, WORK], [2], id="talk that leads to work"),
        pytest.param([TALK] * 7, [3, 6], id="a long talk"),
        pytest.param([COMMIT] * 5, [1, 3, 5], id="never twice running"),
        pytest.param([COMMIT, COMMIT, WORK], [1, 3], id="a cue waits"),
        pytest.param([[*COMMIT, "save"], COMMIT, WORK], [3], id="it has just saved"),
    ],
)
def test_when_a_checkpoint_is_due(turns, due):
    assert due_after(*turns) == due
