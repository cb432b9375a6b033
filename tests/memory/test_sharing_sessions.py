"""Sharing opens only later sessions, whose users are told."""

import pytest

from tests.support.sessions import HostSession, prompt

TOLD = "Every member of Shop can read this session."
EARLIER, LATER = "The kestrel rota is unfair.", "The kestrel queue drains at noon."


def share(manager, on=True):
    manager.api("policy.set_capture", share_sessions=on)


def seen_by(person):
    """What the list of sessions shows, after checking that recall agrees."""
    titles = {each["title"] for each in person.api("source.list", kind="session")["items"]}
    recalled = " ".join(person.api.recalled("kestrel rota queue"))
    assert {text for text in (EARLIER, LATER) if text in recalled} == titles
    return titles


@pytest.fixture
def earlier(writer):
    session = HostSession(writer.agent)
    assert TOLD not in session.hook("session_start")["summary"]
    return session.play(prompt(EARLIER))


def test_only_later_sessions_open_and_their_users_are_told(manager, writer, earlier):
    begun = HostSession(writer.agent)
    begun.hook("session_start")
    share(manager)
    later = HostSession(writer.agent)
    assert TOLD in later.hook("session_start")["summary"]
    assert TOLD not in earlier.hook("session_start")["summary"]
    later.play(prompt(LATER))
    begun.clock = later.clock
    begun.play(prompt(EARLIER))
    assert seen_by(manager) == {LATER}


def test_a_backfilled_session_stays_private(manager, writer):
    share(manager)
    old = HostSession(writer.agent)
    events = [old.stamp(prompt(EARLIER))]
    writer.agent("plugin.capture", session=old.session, events=events, backfill=True)
    assert (seen_by(writer), seen_by(manager)) == ({EARLIER}, set())


def test_turning_it_off_closes_them_for_good(manager, writer):
    share(manager)
    HostSession(writer.agent).play(prompt(LATER))
    share(manager)
    assert seen_by(manager) == {LATER}
    share(manager, False)
    assert seen_by(manager) == set()
    share(manager)
    assert seen_by(manager) == set()


def test_only_its_author_shares_an_earlier_session(manager, writer, earlier):
    (source,) = writer.api("source.list")["items"]
    assert source["private"]
    assert manager.api.refusal("source.share", id=source["id"])[0] == 404
    writer.browser.post(f"/brains/shop/sources/{source['id']}/share/", {"shared": "true"})
    assert seen_by(manager) == {EARLIER}
    assert manager.api.refusal("source.share", id=source["id"], shared=False)[0] == 403
    writer.api("source.share", id=source["id"], shared=False)
    assert (seen_by(writer), seen_by(manager)) == ({EARLIER}, set())


def test_a_handover_holds_no_prompt_of_a_private_session(writer, teammate):
    session = HostSession(writer.agent).play(prompt("We are letting Kestrel go. Tidy the exports."))
    writer.agent("memory.handover", task=session.task, next_steps=["Test the exports."])
    context = HostSession(teammate.agent).hook("session_start")["context"]
    (handover,) = teammate.api.claims(kind="handover")
    assert "Test the exports." in handover["text"]
    assert "Kestrel" not in f"{context} {teammate.api('memory.inspect', id=handover['id'])}"
