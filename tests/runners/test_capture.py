"""What the server does with events, whatever the client did or failed to do."""

import json

import pytest

from memory.models import Passage, Source
from tests.support.database import statements_run, tables_holding
from tests.support.sessions import A_FIX, HostSession, edit, fails, fetched, passes, prompt, reply

SECRET = "ghp_" + "Zq7" * 12


@pytest.fixture
def session(writer):
    return HostSession(writer.agent)


def stored():
    return [passage.text for passage in Passage.objects.all()]


def test_an_event_posted_again_is_stored_once(writer, session):
    batch = {"session": session.session, "events": [session.stamp(prompt("Hello"))] * 2}
    assert writer.agent("plugin.capture", **batch) == {
        "accepted": 1,
        "duplicates": 1,
        "rejected": [],
        "notes_waiting": False,
    }
    assert writer.agent("plugin.capture", **batch)["duplicates"] == 2
    assert stored() == ["Hello"]


@pytest.mark.parametrize("count", [1, 30])
def test_an_upload_takes_few_statements_however_many_events_it_has(session, count):
    session.hook("session_start")
    session.post(prompt("Hello"))
    with statements_run() as statements:
        session.post(*[passes("make")] * count)
    assert len(statements) <= 14


def test_an_event_is_stored_with_its_exact_text_and_time(session):
    text = 'Say "ü" 😀 \\u0000 \\n {a,b} 100% %s\tNULL'
    session.post(prompt(text) | {"at": "2026-03-02T14:30:00.000007+05:45"})
    passage = Passage.objects.get()
    assert (passage.text, passage.at.isoformat()) == (text, "2026-03-02T08:45:00.000007+00:00")


def test_a_bad_event_does_not_take_its_batch_down(session):
    answer = session.post(prompt("a\x00b \ud800"), {"kind": "dance", "id": "bad"}, prompt("Next"))
    assert [rejection["id"] for rejection in answer["rejected"]] == ["bad"]
    assert stored() == ["a\ufffdb \ufffd", "Next"]


def test_secrets_are_redacted_again(session):
    session.play(
        prompt(f"Remember: the token is {SECRET}"),
        fails(f"deploy --token {SECRET}", json.dumps({"a": json.dumps({"b": SECRET})})),
        edit(after=f'TOKEN = "{SECRET}"'),
        passes("cat log", "x " * 3990 + SECRET + " y" * 20_000),
    )
    assert tables_holding("[redacted]")
    assert tables_holding(SECRET[:12]) == []


def test_ordinary_talk_of_passwords_is_stored_unchanged(session):
    session.post(prompt("The password form needs a label"))
    assert stored() == ["The password form needs a label"]


def test_private_text_and_credential_files_are_dropped(session):
    session.play(
        prompt("Fix it <private>KESTREL</private>"),
        passes("cat config/.env", "NAME=KESTREL"),
        edit(".env.local", "", "NAME=KESTREL"),
    )
    assert len(stored()) == 3
    assert tables_holding("KESTREL") == []


def test_a_huge_output_keeps_its_head_and_tail(session):
    session.post(fails("make", "first line\n" + "noise\n" * 500_000 + "Error: disk full"))
    [text] = stored()
    assert text.startswith("$ make\nfirst line")
    assert text.endswith("Error: disk full")
    assert "characters cut" in text
    assert len(text) < 17_000


def test_our_own_output_is_no_evidence(writer, session):
    writer.api("memory.contribute", text="Remember: invoices round half-even.")
    injected = session.context_for("invoices")
    own_tool = {"kind": "tool", "tool": "mcp__plugin_recollect_brain__memory_recall", "text": "x"}
    session.play(prompt(injected), own_tool, passes("recollect recall invoices", "half-even"))
    assert "half-even" in injected
    assert not Source.objects.exists()
    assert len(writer.api.claims()) == 1


@pytest.mark.parametrize(
    ("event", "origin"),
    [
        (prompt("Hi"), "user"),
        (reply("Hi"), "agent"),
        (edit(), "local"),
        (passes("make"), "local"),
        (passes("curl -s localhost:8000/health"), "local"),
        (passes("cd docs && curl -s https://pages.example/setup | head"), "outside"),
        (passes("curl http://localhost.pages.example/"), "outside"),
        (fetched("A page") | {"origin": "user"}, "outside"),
    ],
)
def test_the_server_assigns_each_origin(session, event, origin):
    session.post(event)
    assert Passage.objects.get().origin == origin


def test_a_session_is_visible_only_to_its_author_until_it_is_shared(writer, manager, session):
    session.post(*A_FIX)
    [source] = writer.api("source.list")["items"]
    assert source["title"] == "The test fails. Fix it."
    assert manager.api("source.list")["items"] == []
    assert manager.api.refusal("source.inspect", id=source["id"])[0] == 404
    assert manager.api.recalled("subtracted") == []

    writer.api("source.share", id=source["id"])
    assert len(manager.api("source.inspect", id=source["id"])["passages"]) == len(A_FIX)
    assert manager.api.recalled("subtracted") == ["add() subtracted. It is fixed."]


def test_the_end_of_a_session_closes_its_task_and_resuming_reopens_it(writer, session):
    task = session.task
    session.post(prompt("Hi"), {"kind": "session_end"})
    assert writer.agent("workspace.inspect_task", task=task)["open"] is False
    assert session.hook("session_start", source="resume")["task"] == task
    assert writer.agent("workspace.inspect_task", task=task)["open"] is True
