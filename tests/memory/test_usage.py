"""Counting use, the figures of cost and use, retiring idle claims, and budgets."""

from datetime import timedelta

import pytest
from django.utils import timezone

from brains.models import AuditEvent
from memory.models import Claim, Delivery, Receipt
from tests.support.sessions import HostSession

LONG_AGO = timezone.now() - timedelta(days=100)


def old_claim(caller, text="Parcels ship on Mondays.", **more):
    claim = caller("memory.contribute", text=text, **more)["id"]
    Claim.objects.filter(pk=claim).update(created_at=LONG_AGO)
    return claim


def new_task(person):
    return person.agent("workspace.start_task")["id"]


def idle(person, **arguments):
    return [claim["id"] for claim in person.api("memory.usage", **arguments)["idle"]["items"]]


def test_a_use_counts_once_for_a_task_or_for_a_user_and_day(writer, teammate):
    claim, task = old_claim(writer.api), new_task(writer)
    before = writer.api("memory.inspect", id=claim)

    for _ in range(2):
        writer.agent("memory.inspect", id=claim, task=task)
        writer.agent("memory.feedback", id=claim, verdict="helped", task=task)
        writer.agent("memory.inspect", ids=[claim])
        teammate.agent("memory.inspect", id=claim)

    row = Claim.objects.get(pk=claim)
    assert (row.use_count, row.last_needed_at > LONG_AGO) == (3, True)
    assert writer.api("memory.inspect", id=claim) | {"feedback": []} == before


def test_browsing_and_disputing_are_no_use(writer):
    claim = old_claim(writer.api)

    writer.api("memory.inspect", id=claim)
    writer.browser.get(f"/brains/shop/claims/{claim}/")
    writer.agent("memory.feedback", id=claim, verdict="wrong")

    assert Claim.objects.values_list("use_count", "last_needed_at").get() == (0, None)


def test_cost_is_the_mean_of_this_brains_recent_sessions(writer, reader, outsider):
    first, second = new_task(writer), new_task(reader)
    Delivery.objects.create(task_id=new_task(writer), occasion="prompt", size=7000)
    Delivery.objects.update(created_at=LONG_AGO)
    for task, occasion, size in (
        (first, "session_start", 3000),
        (second, "session_start", 1000),
        (second, "prompt", 600),
        (new_task(outsider), "prompt", 9000),
    ):
        Delivery.objects.create(task_id=task, occasion=occasion, size=size)

    usage = reader.api("memory.usage")

    assert (usage["sessions"], usage["bytes_per_session"]) == (2, 2300)
    costs = [(cost["occasion"], cost["bytes_per_session"]) for cost in usage["costs"]]
    assert costs == [("session_start", 2000), ("prompt", 300)]


def test_a_briefing_has_a_cost_and_shows_no_need(writer):
    claim = old_claim(writer.api)

    briefing = HostSession(writer.agent).hook("session_start")["context"]

    assert claim[:8] in briefing
    assert 0 < writer.api("memory.usage")["bytes_per_session"] <= len(briefing.encode())
    assert idle(writer) == [claim]


def test_claims_are_counted_as_opened_helpful_and_disputed(manager, writer, teammate):
    claim = old_claim(writer.api)
    for person, verdict in ((manager, "helped"), (writer, "helped"), (teammate, "wrong")):
        person.agent("memory.feedback", id=claim, verdict=verdict)
    teammate.agent("memory.inspect", id=claim)

    usage = writer.api("memory.usage")

    counts = [usage[name]["items"][0]["count"] for name in ("opened", "helped", "disputed")]
    assert (counts, usage["helped"]["total"], usage["idle"]["total"]) == ([1, 2, 1], 1, 0)


def test_usage_shows_no_personal_or_hidden_claim(writer, manager, reader):
    used = old_claim(writer.api, "Secret: I like tabs.", personal=True)
    writer.agent("memory.inspect", id=used)
    writer.agent("memory.feedback", id=used, verdict="wrong")
    old_claim(writer.api, "Secret: my dentist is in Leeds.", personal=True, kind="fact")
    old_claim(writer.agent, "Unchecked words.")

    assert "Secret" not in manager.browser.get("/brains/shop/usage/").text
    assert "Unchecked" not in reader.browser.get("/brains/shop/usage/").text
    assert "dentist" in writer.browser.get("/brains/personal/usage/").text


@pytest.mark.parametrize(
    ("occasion", "is_headline", "is_idle"),
    [
        ("prompt", False, False),
        ("recall", False, False),
        ("file_read", False, False),
        ("prompt", True, True),
        ("session_start", False, True),
    ],
)
def test_only_a_whole_delivery_for_work_is_need(writer, occasion, is_headline, is_idle):
    claim = old_claim(writer.api)
    Receipt.objects.create(
        task_id=new_task(writer), claim_id=claim, occasion=occasion, is_headline=is_headline
    )
    assert idle(writer) == [claim] * is_idle

    Receipt.objects.update(created_at=LONG_AGO)
    assert (idle(writer), idle(writer, idle_days=180)) == ([claim], [])


def test_rules_and_pinned_claims_are_never_idle_or_retired(writer):
    rule = old_claim(writer.api, "Always squash.", standing=True)
    pinned = writer.api("memory.pin", id=old_claim(writer.api))["id"]
    Claim.objects.update(reviewed_at=LONG_AGO)
    writer.api("memory.contribute", text="Refunds take a day.")

    assert idle(writer) == []
    for claim in (rule, pinned):
        assert (
            writer.api.refusal("memory.curate", action="retire", claims=[{"id": claim}])[0] == 409
        )


def test_a_writer_retires_idle_claims_in_bulk_and_can_undo_it(writer, teammate, reader):
    claims = [old_claim(teammate.api, text) for text in ("Logs go to Loki.", "Refunds take a day.")]
    form = {"action": "retire", "claim": [f"{claim}:1" for claim in claims]}
    assert reader.browser.post("/brains/shop/review/decide/", form).status_code == 403

    writer.browser.post("/brains/shop/review/decide/", form)
    assert [claim["status"] for claim in writer.api.claims()] == ["forgotten"] * 2
    assert (idle(writer), writer.agent.recalled("Loki")) == ([], [])

    writer.api("memory.undo")
    assert sorted(idle(writer)) == sorted(claims)


def test_a_manager_sets_the_budgets_and_that_is_audited(manager, writer):
    form = {"briefing_bytes": 3000, "prompt_bytes": 500, "action_bytes": 9000}
    assert writer.browser.post("/brains/shop/budgets/", form).status_code == 403

    manager.browser.post("/brains/shop/budgets/", form)

    assert AuditEvent.objects.get(action="policy.set_budgets").details == {
        "briefing_bytes": "5000 → 3000",
        "prompt_bytes": "2000 → 500",
        "action_bytes": "1500 → 9000",
    }
    changed = manager.api("policy.set_budgets", prompt_bytes=800)
    assert changed["budgets"] == form | {"prompt_bytes": 800}


@pytest.mark.parametrize(
    ("name", "size"), [("briefing_bytes", 999), ("prompt_bytes", 499), ("action_bytes", 9001)]
)
def test_a_budget_out_of_range_is_refused(manager, name, size):
    status, message = manager.api.refusal("policy.set_budgets", **{name: size})
    assert (status, message.startswith(name)) == (400, True)
