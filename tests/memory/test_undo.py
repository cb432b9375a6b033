import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from brains.models import AuditEvent
from memory.models import Anchor, Claim, Conflict
from tests.support.database import tables_holding
from tests.support.sessions import SHOP, HostSession, prompt

OLD, NEW = "The staging port is 8100.", "The staging port is 8200."


def state():
    claims = Claim.objects.exclude(status="forgotten").order_by("pk").values()
    return (
        [{**claim, "revision": None} for claim in claims],
        set(Conflict.objects.values_list("claim", "other")),
    )


def runs_in(person, city, year):
    typed = {"predicate": "deployment_target", "subject": "billing", "value": city}
    text = f"Billing runs in {city}."
    return person("memory.contribute", text=text, valid_from=f"{year}-01-01T00:00Z", **typed)["id"]


@pytest.fixture
def rivals(writer):
    old = writer.api("memory.contribute", text=OLD)["id"]
    writer.api("memory.pin", id=old)
    return old, writer.agent("memory.contribute", text=NEW)["id"]


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("accept", {}),
        ("accept", {"replace": True}),
        ("correct", {"text": "The staging port is 8300.", "reason": "Checked"}),
        ("withdraw", {"reason": "Wrong"}),
    ],
)
@pytest.mark.parametrize("target", [0, 1])
def test_undo_puts_back_every_claim(writer, teammate, reader, rivals, operation, arguments, target):
    before = state()
    teammate.api(f"memory.{operation}", id=rivals[target], **arguments)
    assert state() != before
    teammate.api("memory.undo")
    assert state() == before
    assert reader.agent.recalled("staging port") == [OLD]
    assert reader.api.refusal("memory.inspect", id=rivals[1])[0] == 404
    assert [row["id"] for row in writer.api("memory.review")["items"]] == [rivals[1]]
    audited = AuditEvent.objects.filter(
        action="memory.undo", target=f"claim:{rivals[target]}"
    ).get()
    assert (audited.user, audited.details["undid"]) == (teammate.user, operation)


def test_decisions_are_undone_in_turn_and_each_only_once(writer, teammate, rivals):
    before = state()
    teammate.api("memory.accept", id=rivals[1], replace=True)
    teammate.api("memory.withdraw", id=rivals[1], reason="No")
    latest, earlier = teammate.api("memory.review")["decisions"]
    assert (earlier["action"], earlier["text"], earlier["others"]) == ("accept", NEW, 1)
    assert writer.api.refusal("memory.undo", decision=latest["id"])[0] == 404
    assert teammate.agent.refusal("memory.undo")[0] == 403
    teammate.api("memory.undo")
    assert "already" in teammate.api.refusal("memory.undo", decision=latest["id"])[1]
    teammate.api("memory.undo")
    assert state() == before
    assert teammate.api.refusal("memory.undo")[0] == 404


def test_a_bulk_decision_is_undone_whole(writer, rivals):
    before = state()
    writer.api("memory.curate", action="withdraw", claims=[{"id": c} for c in rivals], reason="No")
    assert len(writer.api("memory.undo")["items"]) == 2
    assert state() == before


@pytest.mark.parametrize("changed", [0, 1])
def test_undo_is_refused_once_the_claim_or_its_rival_has_changed(writer, teammate, rivals, changed):
    teammate.api("memory.accept", id=rivals[1], replace=True)
    writer.api("memory.withdraw", id=rivals[changed], reason="No")
    before = state()
    status, message = teammate.api.refusal("memory.undo")
    assert (status, "has changed since" in message, state()) == (409, True, before)


def test_undo_brings_back_nothing_that_was_erased(manager, rivals):
    manager.api("memory.accept", id=rivals[1], replace=True)
    manager.api("memory.erase", id=rivals[0])
    assert "erased" in manager.api.refusal("memory.undo")[1]
    assert tables_holding(OLD) == []


def test_an_undone_correction_does_not_end_a_typed_value(writer):
    oslo = runs_in(writer.api, "Oslo", 2020)
    writer.api("memory.correct", id=oslo, text="Billing runs in Bergen.", value="Bergen")
    writer.api("memory.undo")
    runs_in(writer.api, "Paris", 2010)
    assert writer.api.recalled("billing") == ["Billing runs in Oslo."]


def test_a_value_that_came_meanwhile_still_wins(writer):
    writer.api("memory.withdraw", id=runs_in(writer.api, "Oslo", 2020), reason="No")
    runs_in(writer.api, "Paris", 2022)
    assert writer.api("memory.undo")["items"][0]["status"] == "superseded"


def test_a_correction_that_confirmed_a_waiting_claim_says_why_it_stays(writer):
    writer.agent("memory.contribute", text="Refunds take five days.")
    wrong = writer.api("memory.contribute", text="Payouts are weekly.")["id"]
    writer.api("memory.correct", id=wrong, text="Refunds take five days.")
    assert "cannot be undone" in writer.api.refusal("memory.undo")[1]


def test_undoing_an_acceptance_marks_a_claim_outdated_again(manager):
    anchors = [{"path": "kestrel.py", "text": "rate = 3"}]
    claim = manager.api("memory.contribute", text=OLD, repository=SHOP, anchors=anchors)["id"]
    Anchor.objects.update(is_gone=True)
    manager.api("memory.accept", id=claim)
    assert manager.api("memory.inspect", id=claim)["anchors"] == []
    assert manager.api("memory.review")["items"] == []
    manager.api("memory.undo")
    assert manager.api("memory.review")["items"][0]["possibly_outdated"]


def test_the_inbox_undoes_what_it_decided(teammate, rivals):
    browser, before = teammate.browser, state()
    form = {"action": "replace", "claim": f"{rivals[1]}:1"}
    page = browser.post("/brains/shop/review/decide/", form, follow=True)
    decision = {"decision": page.context["queue"].decisions[0].id}
    assert (
        "Undone, for 2 claims."
        in browser.post("/brains/shop/review/undo/", decision, follow=True).text
    )
    assert state() == before
    assert "already" in browser.post("/brains/shop/review/undo/", decision, follow=True).text


def test_a_quote_has_its_context_only_for_people_who_may_read_the_source(writer, teammate):
    HostSession(writer.agent).play(prompt("Remember: invoices round half-even. Tidy <b>it</b>."))
    claim = writer.api.claims()[0]["id"]
    address = f"/brains/shop/claims/{claim}/"
    assert "half-even.</mark> Tidy &lt;b&gt;it" in writer.browser.get(address).text
    assert "Tidy" not in teammate.browser.get(address).text
    assert "Tidy" not in str(writer.agent("memory.inspect", id=claim))


def test_the_inbox_makes_a_fixed_number_of_queries(writer):
    browser, counts = writer.browser, []
    for words in (["ant", "bee"], ["cat", "dog", "eel", "fox", "gnu", "hen"]):
        for word in words:
            writer.api("source.import", title=word, text=f"One {word} is here.")
            quote = [{"quote": f"One {word} is here."}]
            held = writer.agent("memory.contribute", text=f"A {word} is 99.", evidence=quote)
        writer.api("memory.withdraw", id=held["id"], reason="No")
        with CaptureQueriesContext(connection) as queries:
            assert "<mark>One ant" in browser.get("/brains/shop/review/").text
        counts.append(len(queries))
    assert counts[0] == counts[1]
