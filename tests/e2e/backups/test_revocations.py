"""A restore and an import bring back no access or trust that was taken away since."""

import pytest
from django.contrib.auth.models import Group, User
from django.db import transaction

from brains.access import role_in
from brains.models import Brain, Role
from brains.services.members import set_role
from config.console.offboarding import after_leaving
from config.installation.keys import check_secret_key
from memory.models import Claim, Comment, Provider, ProviderGrant, Source
from memory.policies.grants import revoke_grant
from skills.models import Skill
from tests.config.test_admin_accounts import save
from tests.e2e.backups.test_restoring import run
from tests.support.console import page_of
from tests.support.people import Person
from tests.support.provider import add_provider
from tests.support.runners import ECHO
from tests.support.sessions import HostSession, prompt
from tools.models import Connection, UserGrant


@pytest.fixture
def claim(manager, writer):
    """And a shared session, a skill, and a comment with two replies."""
    manager.api("policy.set_capture", share_sessions=True)
    HostSession(writer.agent).play(prompt("The kestrel rota is unfair."))
    manager.api("skills.publish", files={"release/SKILL.md": "Tag."})
    page = manager.api("page.create", title="Plan")["id"]
    first = manager.api("comment.add", page=page, text="Rude.")["id"]
    for text in ("Ruder.", "Fair."):
        manager.api("comment.add", page=page, text=text, reply_to=first)
    return manager.api("memory.contribute", text="Refunds take a day.")["id"]


def end_content(manager, claim):
    manager.api("policy.set_capture", share_sessions=False)
    manager.api("memory.withdraw", id=claim, reason="Wrong")
    manager.api("skills.disable", name="release")
    for comment in Comment.objects.filter(text__startswith="Rude"):
        manager.api("comment.delete", id=str(comment.pk))


def assert_content_ended(brain):
    brain.refresh_from_db()
    assert not brain.share_sessions
    assert [source.shared_by for source in brain.sources.filter(kind="session")] == [""]
    assert sorted(each.text for each in Comment.objects.filter(page__brain=brain)) == ["", "Fair."]
    assert Claim.objects.get(brain=brain).status == "withdrawn"
    assert Skill.objects.get(brain=brain).status == "disabled"


@pytest.mark.parametrize("through", ["the database", "a ledger"])
def test_a_restore_repeats_what_was_taken_away(manager, writer, claim, shop, tmp_path, through):
    check_secret_key()
    backup, ledger = tmp_path / "one.backup", tmp_path / "ledger.json"
    deputy, member = Person("deputy", shop, Role.MANAGER), Person("member", shop, Role.READER)
    set_role(shop, team := Group.objects.create(name="ops"), Role.WRITER)
    member.user.groups.add(team)
    add_provider(shop)
    manager.api("group.create", group="deploy")
    manager.api("group.grant", group="deploy", user="deputy", right="use")
    run("backup", backup)

    with transaction.atomic():
        manager.api("member.revoke", user="writer")
        manager.api("member.grant", user="deputy", role="reader")
        manager.api("group.revoke", group="deploy", user="deputy", right="use")
        member.user.groups.clear()
        after_leaving(manager.user, [(member.user, team.pk)])
        revoke_grant(None, ProviderGrant.objects.get())
        end_content(manager, claim)
        run("ledger", ledger)
        transaction.set_rollback(through == "a ledger")
    run("restore", backup, "--yes", *[f"--ledger={ledger}"] * (through == "a ledger"))

    roles = [role_in(each.user, shop) for each in (manager, writer, deputy, member)]
    assert roles == ["manager", None, "reader", "reader"]
    assert not UserGrant.objects.filter(user=deputy.user).exists()
    assert not ProviderGrant.objects.exists()
    assert_content_ended(shop)
    assert manager.api.recalled("refunds") == []


def test_a_restore_gives_no_brain_a_provider_that_was_deleted(superuser, shop, tmp_path):
    check_secret_key()
    add_provider(shop)
    run("backup", tmp_path / "one.backup")

    superuser.browser.post(page_of(Provider, "delete", Provider.objects.get().pk), {"post": "yes"})
    assert not Provider.objects.exists()
    run("restore", tmp_path / "one.backup", "--yes")

    assert not ProviderGrant.objects.exists()


def test_a_restore_keeps_a_demotion_a_withheld_tool_and_a_private_session(
    manager, writer, superuser, claim, tmp_path
):
    check_secret_key()
    User.objects.filter(pk=writer.user.pk).update(is_staff=True, is_superuser=True)
    manager.api("connection.create", name="demo", command="demo")
    fields = {"name": "echo", "definition": ECHO, "digest": "a", "approved_digest": "a"}
    Connection.objects.get().tools.create(**fields)
    run("backup", tmp_path / "one.backup")

    save(superuser.browser, writer.user, is_active="on")
    manager.api("connection.withhold", name="demo", tools=["echo"])
    writer.api("source.share", id=str(Source.objects.get(kind="session").pk), shared=False)
    run("restore", tmp_path / "one.backup", "--yes")

    writer.user.refresh_from_db()
    assert (writer.user.is_staff, writer.user.is_superuser) == (False, False)
    assert Connection.objects.get().tools.get().approved_digest == ""
    assert manager.api("source.list", kind="session")["items"] == []


def test_what_was_given_back_before_the_restore_stays(manager, writer, claim, shop, tmp_path):
    check_secret_key()
    manager.api("member.revoke", user="writer")
    manager.api("member.grant", user="writer", role="writer")
    run("backup", tmp_path / "one.backup")
    manager.api("memory.withdraw", id=claim, reason="Wrong")
    manager.api("memory.restore", id=claim)
    manager.api("member.grant", user="writer", role="manager")
    assert "taken away 0" in run("restore", tmp_path / "one.backup", "--yes")
    assert role_in(writer.user, shop) == "writer"
    assert manager.api.recalled("refunds") == ["Refunds take a day."]


def test_an_import_repeats_it_too(manager, claim, tmp_path):
    run("export_brain", "shop", tmp_path / "shop.zip")
    end_content(manager, claim)
    run("import_brain", tmp_path / "shop.zip", "--slug", "copy")
    assert_content_ended(Brain.objects.get(slug="copy"))


@pytest.mark.parametrize("erased", ["before", "after"])
def test_an_erased_session_is_not_backfilled_into_an_import(manager, tmp_path, erased):
    session = HostSession(manager.agent).play(prompt("The kestrel rota is unfair."))
    steps = [
        lambda: manager.api("source.erase", id=str(Source.objects.get().pk)),
        lambda: run("export_brain", "shop", tmp_path / "shop.zip", "--private-sessions"),
    ]
    for step in steps if erased == "before" else steps[::-1]:
        step()
    run("import_brain", tmp_path / "shop.zip", "--slug", "copy")
    again = Person(User.objects.get().username, Brain.objects.get(slug="copy"), Role.WRITER)
    events = [session.stamp(prompt("The kestrel rota is unfair."))]
    again.agent("plugin.capture", session=session.session, events=events, backfill=True)
    assert not Source.objects.exists()
