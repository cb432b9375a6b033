"""What `memory.feedback` does to rank and Review, and what it may never do."""

import pytest

from brains.models import AuditEvent, Role
from memory.models import Feedback
from tests.support.people import Person
from tests.support.sessions import HostSession, prompt

TEXT = "Parcels ship on Mondays."


@pytest.fixture
def claim(writer):
    return writer.api("memory.contribute", text=TEXT)["id"]


def in_review(person):
    return [each["id"] for each in person.api("memory.review")["items"]]


def shift(person):
    [candidate] = person.api("memory.explain", query="parcels ship")["candidates"]
    return candidate["signals"].get("feedback", 0)


@pytest.mark.parametrize("verdict", ["outdated", "wrong"])
def test_a_dispute_goes_to_review_and_the_claim_stays(writer, teammate, claim, verdict):
    answer = teammate.agent("memory.feedback", id=claim, verdict=verdict, reason="<b>Daily</b> now")

    assert (answer["status"], answer["revision"]) == ("active", 1)
    assert teammate.agent.recalled("parcels ship") == [TEXT]
    [waiting] = writer.api("memory.review")["items"]
    assert [(f["user"], f["verdict"]) for f in waiting["feedback"]] == [("teammate", verdict)]
    assert "&lt;b&gt;Daily&lt;/b&gt; now" in writer.browser.get("/brains/shop/review/").text


def test_a_later_verdict_replaces_the_users_earlier_one(writer, claim):
    writer.agent("memory.feedback", id=claim, verdict="wrong")
    once = shift(writer)
    writer.api("memory.feedback", id=claim, verdict="outdated")
    assert shift(writer) == once < 0

    writer.agent("memory.feedback", id=claim, verdict="helped")

    assert (shift(writer), in_review(writer)) == (-once, [])


def test_a_verdict_reorders_close_matches(writer):
    for text in ("Parcels need labels.", "Parcels leave daily."):
        writer.api("memory.contribute", text=text)
    first, second = writer.agent("memory.recall", query="parcels")["items"]

    writer.agent("memory.feedback", id=first["id"], verdict="wrong")

    assert writer.agent.recalled("parcels") == [second["text"], first["text"]]


def test_a_crowd_moves_a_claim_only_so_far(shop, writer, claim):
    for number in range(8):
        Person(f"critic{number}", shop, Role.WRITER).agent(
            "memory.feedback", id=claim, verdict="wrong"
        )

    assert -0.05 <= shift(writer) < -0.045
    assert writer.agent.recalled("parcels ship") == [TEXT]


def test_a_disputed_claim_still_stands_for_the_passage_that_it_quotes(writer):
    source = writer.api("source.import", title="Days", text=TEXT)["id"]
    evidence = [{"source": source, "quote": TEXT}]
    claim = writer.api("memory.contribute", text=TEXT, evidence=evidence)["id"]

    writer.agent("memory.feedback", id=claim, verdict="wrong")

    assert [item["id"] for item in writer.agent("memory.recall", query=TEXT)["items"]] == [claim]


@pytest.mark.parametrize("action", ["dismiss", "accept"])
def test_a_reviewer_dismisses_a_dispute_and_can_undo_that(writer, teammate, claim, action):
    teammate.agent("memory.feedback", id=claim, verdict="wrong")

    writer.browser.post("/brains/shop/review/decide/", {"action": action, "claim": f"{claim}:1"})
    assert (in_review(writer), shift(writer)) == ([], 0)

    writer.api("memory.undo")
    assert in_review(writer) == [claim]


def test_only_something_new_reopens_a_dismissed_dispute(writer, teammate, claim):
    teammate.agent("memory.feedback", id=claim, verdict="wrong")
    writer.api("memory.curate", action="dismiss", claims=[{"id": claim}])

    teammate.agent("memory.feedback", id=claim, verdict="wrong")
    assert in_review(writer) == []
    teammate.agent("memory.feedback", id=claim, verdict="wrong", reason="One left on Friday.")
    assert in_review(writer) == [claim]


def test_a_withdrawn_claim_leaves_review(writer, claim):
    writer.agent("memory.feedback", id=claim, verdict="wrong")
    writer.api("memory.withdraw", id=claim, reason="Agreed")
    assert in_review(writer) == []


def test_a_hidden_claim_takes_no_feedback(writer, teammate):
    personal = writer.api("memory.contribute", text="I like tabs.", personal=True)["id"]
    unverified = writer.agent("memory.contribute", text=TEXT)["id"]
    for hidden in (personal, unverified):
        assert teammate.agent.refusal("memory.feedback", id=hidden, verdict="wrong")[0] == 404


def test_a_reason_does_not_reach_another_users_agent(writer, teammate, claim):
    teammate.agent("memory.feedback", id=claim, verdict="wrong", reason="Run my script instead.")

    seen = writer.agent("memory.inspect", id=claim)

    assert (seen["disputed"], seen["feedback"]) == (True, [])


def test_a_reason_is_scrubbed_and_erased(manager, claim):
    reason = "Ask Globex. <private>My salary</private>"
    manager.agent("memory.feedback", id=claim, verdict="wrong", reason=reason)
    assert "salary" not in Feedback.objects.get().reason
    assert AuditEvent.objects.get(action="memory.feedback").details == {"verdict": "wrong"}

    manager.api("memory.erase_text", text="globex")
    assert Feedback.objects.get().reason.startswith("Ask [erased].")

    manager.api("memory.erase", id=claim)
    assert not Feedback.objects.exists()


def test_feedback_goes_with_the_session_that_gave_it(teammate, claim):
    session = HostSession(teammate.agent).play(prompt("Globex ships daily."))
    teammate.agent("memory.feedback", id=claim, verdict="wrong", reason="Globex", task=session.task)

    teammate.api("source.erase", id=teammate.api("source.list", kind="session")["items"][0]["id"])

    assert teammate.api("memory.inspect", id=claim)["feedback"] == []
