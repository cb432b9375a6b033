"""Policies, imports, jobs and stale forms in admin."""

import re

import pytest
from django_q.models import Failure, OrmQ
from django_q.tasks import async_task

from brains.access import role_in
from brains.models import AuditEvent, Brain
from memory.models import BrainPolicies
from tests.support.console import act, as_staff, finished_job, page_of, without_inlines
from tests.support.exports import manage
from tests.support.sessions import HostSession, prompt

POLICIES = {
    "max_characters": 16_000,
    "retention_days": 30,
    "checkpoints": "on",
    "briefing_bytes": 5000,
    "prompt_bytes": 2000,
    "action_bytes": 1500,
    "may_send": ["prompts", "replies"],
    "daily_tokens": 200_000,
}


def test_policies_are_edited_there_and_a_loss_is_confirmed(superuser, writer, shop):
    page = page_of(BrainPolicies, "change", shop.pk)
    HostSession(writer.agent).play(prompt("Tidy the exports."))
    form = POLICIES | {"prompt_bytes": 900, "excluded_paths": "hr/\r\n*.csv"}
    assert "stored events that match hr/, *.csv" in superuser.browser.post(page, form).text
    assert writer.api("policy.inspect")["budgets"]["prompt_bytes"] == 2000
    superuser.browser.post(page, form | {"is_confirmed": "on"})
    saved = writer.api("policy.inspect")
    assert saved["budgets"]["prompt_bytes"] == 900
    assert saved["capture"]["excluded_paths"] == ["hr/", "*.csv"]
    actions = AuditEvent.objects.filter(action__startswith="policy").values_list(
        "action", flat=True
    )
    assert sorted(actions) == ["policy.set_budgets", "policy.set_capture"]


def test_staff_edit_the_policies_of_no_brain_that_they_do_not_manage(writer, shop):
    browser = as_staff(writer.user, "change_brainpolicies")
    browser.post(page_of(BrainPolicies, "change", shop.pk), POLICIES | {"prompt_bytes": 900})
    assert writer.api("policy.inspect")["budgets"]["prompt_bytes"] == 2000


def test_a_stale_form_saves_nothing_and_says_why(superuser, manager, writer, shop):
    page, browser = page_of(Brain, "change", shop.pk), superuser.browser

    def opened():
        version = re.search(r'name="_version" value="(\w+)"', browser.get(page).text)[1]
        inlines = without_inlines("user_roles", "group_roles")
        return {"name": "Store", "slug": "shop", "_version": version, **inlines}

    stale = opened()
    manager.api("member.revoke", user="writer")
    assert "had changed since you opened it" in browser.post(page, stale, follow=True).text
    assert Brain.objects.get(pk=shop.pk).name == "Shop"
    browser.post(page, opened())
    assert Brain.objects.get(pk=shop.pk).name == "Store"


def test_a_superuser_imports_an_export_there(superuser, manager, writer, tmp_path):
    manager.api("memory.contribute", text="Refunds take a day.")
    manage("export_brain", "shop", tmp_path / "shop.zip")

    def send(browser, **form):
        with (tmp_path / "shop.zip").open("rb") as file:
            return browser.post("/admin/import/", {"file": file, **form})

    assert send(as_staff(writer.user, "add_brain"), slug="copy").status_code == 403
    assert "is taken" in send(superuser.browser).text
    assert "It can be imported" in send(superuser.browser, slug="copy", check="1").text
    assert not Brain.objects.filter(slug="copy").exists()
    send(superuser.browser, slug="copy", manager=writer.user.pk)
    copy = Brain.objects.get(slug="copy")
    assert (copy.claims.get().text, role_in(writer.user, copy)) == (
        "Refunds take a day.",
        "manager",
    )
    assert "Shop (copy)" in superuser.browser.get("/admin/memory/provider/add/").text
    assert AuditEvent.objects.get(action="brain.import").user == superuser.user


@pytest.mark.parametrize(("action", "runs"), [("discard", 0), ("retry", 1)])
def test_a_failed_job_goes_or_runs_once(superuser, action, runs):
    OrmQ.objects.all().delete()
    finished_job(success=False)
    Failure.objects.update(id=async_task("memory.tasks.sweep"))
    act(superuser.browser, action, Failure.objects.get())
    assert (OrmQ.objects.count(), Failure.objects.count()) == (runs, 0)
