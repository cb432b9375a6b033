import re

import pytest
from django.contrib.auth.models import Permission
from django.urls import reverse
from django.utils.html import strip_tags

from brains.models import AuditEvent, Repository
from memory.models import Claim, Passage, Source
from tests.support.console import without_inlines
from tests.support.sessions import SHOP, HostSession, prompt


@pytest.fixture
def secrets(writer):
    HostSession(writer.agent).play(prompt("KESTREL plan"), prompt("Remember: tabs, not spaces"))
    writer.api("memory.contribute", text="KESTREL is mine", personal=True)
    writer.api.at("personal")(
        "source.import", title="KESTREL", text="KESTREL", repository="kestrel"
    )
    writer.agent("workspace.start_task", title="KESTREL work")


def test_admin_shows_a_session_once_it_is_shared(superuser, writer, secrets):
    writer.api("source.share", id=writer.api("source.list", kind="session")["items"][0]["id"])
    assert "KESTREL plan" in superuser.browser.get("/admin/memory/source/").text


@pytest.mark.parametrize("model", [AuditEvent, Claim, Passage, Source])
def test_evidence_and_the_audit_log_are_read_only(superuser, writer, model):
    source = writer.api("source.import", title="Guide", text="Tag first.")["id"]
    writer.api(
        "memory.contribute", text="Tag first.", evidence=[{"source": source, "quote": "Tag"}]
    )
    prefix = f"admin:{model._meta.app_label}_{model._meta.model_name}"
    for action in ("change", "delete"):
        page = reverse(f"{prefix}_{action}", args=[model.objects.first().pk])
        assert superuser.browser.post(page, {"post": "yes"}).status_code == 403


def test_a_role_granted_in_admin_works_and_is_audited(superuser, outsider, shop):
    form = {
        "name": "Shop",
        "slug": "shop",
        "user_roles-TOTAL_FORMS": 1,
        "user_roles-INITIAL_FORMS": 0,
        "user_roles-0-user": outsider.user.pk,
        "user_roles-0-permission": Permission.objects.get(codename="brain_reader").pk,
        "group_roles-TOTAL_FORMS": 0,
        "group_roles-INITIAL_FORMS": 0,
    }
    superuser.browser.post(f"/admin/brains/brain/{shop.pk}/change/", form)
    assert outsider.browser.get("/brains/shop/").status_code == 200
    event = AuditEvent.objects.get(action="member.grant")
    assert (event.brain, event.details) == (
        shop,
        {"user": outsider.user.pk, "role": "reader", "was": None},
    )


def test_an_alias_added_in_admin_names_the_same_repository(superuser, writer):
    writer.api("memory.contribute", text="Invoices round half-even.", repository=SHOP)
    form = {
        "aliases-TOTAL_FORMS": 1,
        "aliases-INITIAL_FORMS": 0,
        "aliases-0-key": "git@mirror.example:shop.git",
    }
    superuser.browser.post(f"/admin/brains/repository/{Repository.objects.get().pk}/change/", form)
    assert writer.api.recalled("invoices", repository="https://mirror.example/shop")


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        (["git@mirror.example:shop.git", "https://mirror.example/shop"], "the same remote"),
        (["/"], "Give a git remote"),
    ],
)
def test_a_bad_alias_is_explained(superuser, writer, keys, error):
    writer.api("memory.contribute", text="Invoices round half-even.", repository=SHOP)
    form = {"aliases-TOTAL_FORMS": len(keys), "aliases-INITIAL_FORMS": 0}
    form |= {f"aliases-{number}-key": key for number, key in enumerate(keys)}
    page = f"/admin/brains/repository/{Repository.objects.get().pk}/change/"
    assert error in superuser.browser.post(page, form).text


def test_a_repositorys_own_key_is_not_offered_for_deletion(superuser, writer):
    writer.api("memory.contribute", text="Invoices round half-even.", repository=SHOP)
    page = superuser.browser.get(f"/admin/brains/repository/{Repository.objects.get().pk}/change/")
    assert page.context["inline_admin_formsets"][0].formset.forms == []


def test_revoking_in_admin_ends_the_token(superuser, writer):
    form = {"action": "revoke", "_selected_action": writer.agent.id}
    superuser.browser.post("/admin/brains/token/", form)
    assert writer.agent.refusal("workspace.list")[0] == 401


def test_admin_signs_in_through_allauth(client, writer):
    assert client.get("/admin/", follow=True).request["PATH_INFO"] == "/accounts/login/"
    assert writer.browser.get("/admin/", follow=True).status_code == 403


def test_a_change_to_an_account_is_audited(superuser, writer):
    form = {
        "username": "writer",
        "is_superuser": "on",
        **without_inlines("userrole_set", "usergrant_set", "tokens"),
    }
    superuser.browser.post(f"/admin/auth/user/{writer.user.pk}/change/", form)
    event = AuditEvent.objects.get(action="user.update")
    assert (event.user, event.target) == (superuser.user, f"user:{writer.user.pk}")
    assert "Superuser status" in event.details["fields"]


def test_admin_cannot_schedule_code(superuser):
    assert superuser.browser.get("/admin/django_q/schedule/add/").status_code == 403


def test_withdrawing_in_admin_goes_through_the_operation(superuser, writer):
    claim = writer.api("memory.contribute", text="Tag first.")["id"]
    superuser.browser.post(
        "/admin/memory/claim/", {"action": "withdraw", "_selected_action": claim}
    )
    assert writer.api.recalled("tag") == []
    assert AuditEvent.objects.get(action="memory.withdraw").user == superuser.user


def test_a_vault_is_added_with_a_prefix_for_a_shared_brain_only(superuser, writer, shop):
    form = {"name": "main", "address": "http://127.0.0.1", "secret": "the-token"}
    form |= {"prefixes-TOTAL_FORMS": 1, "prefixes-INITIAL_FORMS": 0}
    form |= {"prefixes-0-mount": "secret", "prefixes-0-prefix": "teams/shop"}
    for brain, status in (writer.user.personal_brain, 200), (shop, 302):
        page = superuser.browser.post(
            "/admin/tools/vault/add/", form | {"prefixes-0-brain": brain.pk}
        )
        assert page.status_code == status
        assert "the-token" not in page.text
    assert shop.vault_prefix.vault.name == "main"


def test_breadcrumbs_follow_the_index(superuser, shop):
    brain = f"/admin/brains/brain/{shop.pk}"
    for path, trail in {
        "/admin/django_q/ormq/": ["Jobs", "Queued jobs"],
        "/admin/tools/vault/add/": ["Tools", "Vaults", "Add vault"],
        "/admin/memory/embeddingversion/": ["Models", "Embeddings"],
        f"{brain}/change/": ["Brains and policies", "Brains", shop.name],
        f"{brain}/history/": ["Brains and policies", "Brains", f"Change history: {shop.name}"],
        "/admin/database/": ["Database"],
    }.items():
        shown = re.search('"breadcrumbs">(.*?)</div>', superuser.browser.get(path).text, re.DOTALL)
        assert [part.strip() for part in strip_tags(shown[1]).split("&rsaquo;")] == ["Home", *trail]
    assert superuser.browser.get("/admin/memory/").url == "/admin/"
