from datetime import timedelta

import pytest
from django.utils import timezone
from django_q.models import Schedule

from brains.core.errors import StateConflict
from memory import tasks
from memory.models import BrainPolicies, Passage, Session, Source
from memory.policies import services
from tests.support.console import as_staff, page_of
from tests.support.database import tables_holding
from tests.support.sessions import A_FIX, HostSession, edit, passes, prompt, reply, run_jobs

EVENTS = (
    prompt("Look at it"),
    reply("KESTREL"),
    edit("data/customers/list.py", "", "KESTREL"),
    passes("head exports/june.csv", "KESTREL"),
    {"kind": "tool", "tool": "mcp__hr__lookup", "text": "KESTREL", "ok": True},
    passes("make", "start " + "noise " * 100 + "KESTREL " + "noise " * 100 + "end"),
    edit("mycustomers/list.py"),
)
POLICY = {
    "excluded_kinds": ["reply"],
    "excluded_tools": ["mcp__hr__*"],
    "excluded_paths": ["customers/", "*.csv"],
    "max_characters": 200,
}


def age_sessions(days):
    Session.objects.update(received_at=timezone.now() - timedelta(days=days))
    tasks.enforce_policies()


@pytest.mark.parametrize("set_first", [True, False])
def test_a_capture_policy_applies_to_new_and_to_stored_events(manager, writer, set_first):
    steps = [
        lambda: manager.api("policy.set_capture", **POLICY),
        lambda: HostSession(writer.agent).post(*EVENTS),
    ]
    for step in steps if set_first else steps[::-1]:
        step()
    tasks.enforce_policies()
    assert tables_holding("KESTREL") == []
    kept = list(Passage.objects.all())
    assert [passage.target for passage in kept] == ["", "make", "mycustomers/list.py"]
    assert kept[1].text.startswith("$ make\nstart")
    assert kept[1].text.endswith("end")


def test_a_job_that_is_killed_keeps_its_place_until_the_policy_changes(
    manager, writer, monkeypatch
):
    monkeypatch.setattr(services, "SESSIONS_AT_ONCE", 1)
    for _ in range(3):
        HostSession(writer.agent).post(prompt("Look at it"), reply("KESTREL"), passes("make", ""))
    manager.api("policy.set_capture", excluded_kinds=["reply"])
    retitle, done = services.retitle_session, []

    def be_killed_at_the_second(source):
        done.append(source)
        if len(done) == 2:
            raise SystemExit
        retitle(source)

    monkeypatch.setattr(services, "retitle_session", be_killed_at_the_second)
    with pytest.raises(SystemExit):
        tasks.enforce_policies()
    assert Passage.objects.filter(kind="reply").count() == 2

    manager.api("policy.set_capture", excluded_kinds=["reply", "command"])
    tasks.enforce_policies()
    assert [passage.kind for passage in Passage.objects.all()] == ["prompt"] * 3


def test_the_portal_saves_a_policy(manager):
    form = {"excluded_paths": "a/\r\n\r\n *.csv ", "max_characters": 500, "retention_days": 7}
    manager.browser.post("/brains/shop/capture/", form | {"share_sessions": "on"})
    saved = manager.api("policy.inspect")["capture"]
    assert (saved["excluded_paths"], saved["retention_days"], saved["share_sessions"]) == (
        ["a/", "*.csv"],
        7,
        True,
    )


def test_raw_sessions_expire_after_thirty_days_and_cited_excerpts_outlive_them(writer, reader):
    HostSession(writer.agent).play(prompt("KESTREL"), *A_FIX)
    HostSession(writer.agent).play(prompt("Nothing but KESTREL"))
    writer.api("source.import", title="Chat", turns=[{"text": "Imported turns never expire."}])
    age_sessions(29)
    assert tables_holding("KESTREL")
    age_sessions(31)
    assert tables_holding("KESTREL") == []
    [fix] = reader.api("memory.recall", query="test_calc.py")["items"]
    assert "AssertionError" in fix["citations"][0]["quote"]
    assert "AssertionError" in reader.browser.get(fix["url"]).text
    assert reader.api.recalled("imported turns")
    assert Source.objects.count() == 2
    assert Schedule.objects.get(func="memory.tasks.enforce_policies").schedule_type == "H"


def test_retention_follows_the_policy_but_waits_for_learning(manager, writer):
    manager.api("policy.set_capture", retention_days=1)
    HostSession(writer.agent).post(*A_FIX)
    age_sessions(2)
    run_jobs()
    assert len(writer.api.claims(kind="fix")) == 1
    age_sessions(2)
    assert not Passage.objects.exists()


def test_cutting_retention_first_says_how_many_sessions_would_go(manager, writer):
    for age in (1, 10):
        HostSession(writer.agent).post(prompt("Tidy the exports."))
        newest = Session.objects.order_by("-received_at")[:1]
        Session.objects.filter(pk__in=newest).update(received_at=timezone.now() - timedelta(age))
    form = {"max_characters": 16_000, "retention_days": 5}
    losses = manager.browser.post("/brains/shop/capture/", form).context["losses"]
    assert losses == "This removes for good: 1 session older than 5 days."
    manager.browser.post("/brains/shop/capture/", form | {"retention_days": 4, "confirmed": losses})
    assert manager.api("policy.inspect")["capture"]["retention_days"] == 30
    manager.browser.post("/brains/shop/capture/", form | {"confirmed": losses})
    assert manager.api("policy.inspect")["capture"]["retention_days"] == 5


def test_a_learning_policy_that_is_not_saved_says_why(manager, monkeypatch):
    def refuse(*arguments):
        raise StateConflict("Not just now.")

    page, form = "/brains/shop/learning/agents/", {"review_findings": "on"}
    assert "Nothing was saved" in manager.browser.post(page, form | {"shown": "{"}).text
    monkeypatch.setattr(services, "_set_on_brain", refuse)
    refused = manager.browser.post(page, form)
    assert "Not just now." in refused.text
    assert refused.context["agents_form"]["review_findings"].value() is True
    assert manager.api("policy.inspect")["learning"]["review_findings"] is False


def test_an_old_threshold_page_undoes_nobodys_change(manager):
    page = "/brains/shop/explain/threshold/"
    shown = manager.browser.get(page).context["form"]["shown"].value()
    manager.api("policy.set_recall", threshold=0.5)

    manager.browser.post(page, {"shown": shown, "threshold": 0.3})
    refused = manager.browser.post(page, {"shown": shown, "threshold": 0.7})
    assert "Nothing was saved" in refused.text
    assert manager.api("policy.inspect_recall") == {"threshold": 0.5}

    manager.browser.post(page, {"shown": refused.context["form"]["shown"].value(), "threshold": ""})
    assert manager.api("policy.inspect_recall") == {"threshold": 0.3}


def test_staff_need_the_change_permission_to_edit_policies_in_admin(manager, shop):
    manager.api("policy.set_capture", excluded_paths=["hr/", "*.csv"])
    page = page_of(BrainPolicies, "change", shop.pk)
    budgets = {"briefing_bytes": 5000, "prompt_bytes": 900, "action_bytes": 1500}
    form = {"max_characters": 16_000, "retention_days": 30, "daily_tokens": 200_000, **budgets}

    viewer = as_staff(manager.user, "view_brainpolicies")
    shown = viewer.get(page).text
    assert "hr/, *.csv" in shown
    assert 'name="prompt_bytes"' not in shown
    assert viewer.post(page, form).status_code == 403
    assert manager.api("policy.inspect")["budgets"]["prompt_bytes"] == 2000

    as_staff(manager.user, "change_brainpolicies").post(page, form)
    assert manager.api("policy.inspect")["budgets"] == budgets
