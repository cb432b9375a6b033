"""What a hook never handed to its host comes with the next one, and does not count as delivered."""

import json
import queue
import signal
import threading
from contextlib import contextmanager

import pytest

from recollect_client.client import RecollectError
from tests.plugin.session import Session, context_of

RULE = "Always write commit subjects in the imperative."
TRAP = "The tax table is cached for an hour, so restart the worker after changing a rate."


class Delay:
    """A fault that keeps back the next question, or the real server's answer to it."""

    def __init__(self, gateway, *, before_the_server=False):
        self.before_the_server = before_the_server
        self.answers, self.is_over = queue.Queue(), threading.Event()
        gateway.fault = self

    def __call__(self, handler, request):
        if not request.path.endswith("plugin/context"):
            return False
        handler.server.fault = None
        if self.before_the_server:
            self.is_over.wait(60)
        status, answer = handler.forward()
        self.answers.put(json.loads(answer))
        self.is_over.wait(60)
        return handler.answer(status, answer)

    def context(self):
        return self.answers.get(timeout=60)["context"]


@contextmanager
def waiting_hook(machine, payload):
    with machine.running("hook", "claude-code") as process:
        process.stdin.write(json.dumps(payload))
        process.stdin.close()
        yield process


@pytest.fixture(params=["timed out", "killed"])
def lose(request, online, gateway):
    """Run a hook whose answer never arrives, and return the context that the server sent."""

    def lose(payload):
        delay = Delay(gateway)
        with waiting_hook(online, payload) as process:
            sent = delay.context()
            if request.param == "timed out":
                assert "additionalContext" not in process.stdout.read()
        delay.is_over.set()
        online.settle()
        return sent

    return lose


def glob(session):
    """A tool for which a hook has no question of its own."""
    return session.tool("Glob", {"pattern": "*.py"}, "tax.py")


def occasions(server, task):
    script = (
        "from memory.models import Delivery\n"
        f"deliveries = Delivery.objects.filter(task={task!r}).order_by('pk')\n"
        "print(*deliveries.values_list('occasion', flat=True))"
    )
    return server.manage("shell", "-v", "0", "-c", script).split()


def start(machine, session):
    machine.hook(session.start())
    return machine.task_of(session)


@pytest.fixture
def trap(server, brain):
    brain.remember(TRAP, files=["tax.py"], applies_when="Changing a rate")
    server.wait_until_idle()


@pytest.mark.usefixtures("trap")
def test_lost_memory_comes_once_with_the_next_hook_and_counts_once(server, online, session, lose):
    task = start(online, session)

    assert TRAP in lose(session.read("tax.py"))

    assert TRAP in context_of(online.hook(glob(session)))
    assert context_of(online.hook(session.read("tax.py"))) == ""
    assert occasions(server, task) == ["session_start", "resent"]


@pytest.mark.parametrize("source", ["startup", "compact"])
def test_a_lost_briefing_comes_with_the_next_prompt(server, online, brain, session, lose, source):
    brain.remember(RULE, kind="constraint", standing=True)
    brain.call("skills.publish", files={"AGENTS.md": "Deploy from main."})
    server.wait_until_idle()
    if source == "compact":
        online.hook(session.start())

    assert RULE in lose(session.start(source))

    context = context_of(online.hook(session.prompt("fix the typo and push")))
    assert all(text in context for text in (RULE, "Deploy from main.", "save it unasked"))
    assert context_of(online.hook(session.prompt("and again"))) == ""


def test_a_subagents_lost_briefing_comes_with_its_next_hook(server, online, brain, session, lose):
    brain.remember(RULE, kind="constraint", standing=True)
    server.wait_until_idle()
    online.hook(session.start())

    assert RULE in lose(session.subagent_start("scout"))

    assert context_of(online.hook(session.command("ls"))) == ""
    assert context_of(online.hook(glob(session) | {"agent_id": "another"})) == ""
    assert RULE in context_of(online.hook(glob(session) | {"agent_id": "scout"}))


def test_a_lost_note_and_warning_come_with_the_next_hook(online, brain, session, lose):
    peer = Session(session.folder)
    peers_task = start(online, peer)
    online.hook(peer.edit("tax.py", "a", "b"))
    task = start(online, session)
    brain.call("coordination.send", task=peers_task, to=task, text="Leave the rates to me.")

    sent = lose(session.read("tax.py"))

    assert "has edited tax.py" in sent
    assert "Leave the rates to me." in sent
    assert context_of(online.hook(glob(session))) == sent
    assert context_of(online.hook(session.read("tax.py"))) == ""


@pytest.mark.usefixtures("trap")
def test_an_answer_lost_by_a_sessions_last_hook_does_not_count(server, online, session, lose):
    task = start(online, session)
    assert TRAP in lose(session.read("tax.py") | {"agent_id": "scout"})

    online.hook(session.end())
    online.flush()

    assert occasions(server, task) == ["session_start"]


@pytest.mark.usefixtures("trap")
def test_an_answer_that_the_server_finishes_after_the_next_hook_is_not_lost(
    online, session, gateway
):
    online.hook(session.start())
    delay = Delay(gateway, before_the_server=True)
    online.hook(session.read("tax.py"))
    online.settle()
    assert context_of(online.hook(glob(session))) == ""

    delay.is_over.set()

    assert TRAP in delay.context()
    assert TRAP in context_of(online.hook(glob(session)))


@pytest.mark.usefixtures("trap")
def test_a_hook_does_not_take_a_waiting_hooks_answer_for_lost(online, session, gateway):
    online.hook(session.start())
    delay = Delay(gateway)

    with waiting_hook(online, session.read("tax.py")) as waiting:
        assert TRAP in delay.context()
        # Stopped, so that its deadline cannot end it while the other hook runs.
        waiting.send_signal(signal.SIGSTOP)
        beside = online.hook(session.read("tax.py"))
    delay.is_over.set()

    assert context_of(beside) == ""
    assert not any(body.get("lost") for body in gateway.bodies("plugin/context"))


@pytest.mark.usefixtures("trap")
def test_an_answer_without_a_key_or_to_another_session_cannot_be_taken_back(brain):
    def read(session_id, **fields):
        session = {"host": "claude-code", "id": session_id}
        question = {"session": session, "event": "file_read", "paths": ["tax.py"], **fields}
        return TRAP in brain.call("plugin.context", **question)["context"]

    assert read("older client")
    assert read("newer client", delivery="key")

    with pytest.raises(RecollectError, match="lost"):
        read("older client", lost=[""])
    assert not read("older client", lost=["key"])
    assert not read("newer client")


def test_answers_that_were_handed_over_leave_nothing_to_report(online, session, gateway):
    for payload in (session.start(), session.prompt("Hello"), session.command("ls"), glob(session)):
        online.hook(payload)

    questions = gateway.bodies("plugin/context")
    assert len({question["delivery"] for question in questions}) == len(questions) == 3
    assert list(online.client_folder.glob("deliveries/*/*")) == []
