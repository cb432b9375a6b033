import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from brains.core.errors import Forbidden
from brains.models import AuditEvent, Brain
from brains.services.brains import delete_brain
from memory.models import Claim, Entry, Posting, Source
from runners.example.replay import SLUG
from skills.models import Revision, Skill
from tests.support.console import act, as_staff, page_of
from tools.models import Call, Connection, ToolGroup


def test_a_superuser_deletes_a_full_brain_and_its_log_stays(superuser, writer):
    user, now, browser = superuser.user, timezone.now(), superuser.browser
    call_command("demo")
    brain = Brain.objects.get(slug=SLUG)
    repository = brain.repositories.first()
    group = ToolGroup.objects.create(brain=brain, name="kestrel")
    server = Connection.objects.create(brain=brain, name="kestrel", group=group)
    Call.objects.create(
        brain=brain, user=user, connection=server, repository=repository, due_at=now
    )
    skill = Skill.objects.create(brain=brain, name="kestrel")
    Revision.objects.create(
        skill=skill, number=1, files={}, repository=repository, author=user, created_at=now
    )
    writer.api("memory.contribute", text="Tag first.")
    log = AuditEvent.objects.filter(brain=brain.pk)
    logged, page = log.count(), page_of(Brain, "delete", brain.pk)

    asked = browser.get(page).text
    assert f"Claims: {Claim.objects.filter(brain=brain).count()}" in asked
    titles = Source.objects.exclude(title="").values_list("title", flat=True)
    assert not [name for name in ["kestrel", *titles] if name in asked]

    assert browser.post(page, {"post": "yes"}).status_code == 302
    connection.check_constraints()
    assert not Brain.objects.filter(slug=SLUG).exists()
    assert not Call.objects.exists()
    assert Claim.objects.count() == Entry.objects.count() == 1
    assert not Posting.objects.exclude(entry__in=Entry.objects.all()).exists()
    assert (log.count(), log.first().action, log.first().user) == (logged + 1, "brain.delete", user)
    assert "brain.delete" in browser.get(page_of(AuditEvent)).text
    assert browser.get(page_of(AuditEvent, "change", log.first().pk)).status_code == 200


def test_the_list_deletes_only_once_confirmed(superuser, shop):
    act(superuser.browser, "delete_selected", shop)
    assert Brain.objects.filter(slug="shop").exists()
    act(superuser.browser, "delete_selected", shop, post="yes")
    assert not Brain.objects.filter(slug="shop").exists()


def test_staff_cannot_delete_a_brain_that_they_manage(manager, shop):
    browser = as_staff(manager.user, "view_brain", "delete_brain")
    assert browser.post(page_of(Brain, "delete", shop.pk), {"post": "yes"}).status_code == 403


def test_a_personal_brain_is_never_deleted(superuser):
    own = superuser.user.personal_brain
    superuser.browser.post(page_of(Brain, "delete", own.pk), {"post": "yes"})
    assert Brain.objects.filter(pk=own.pk).exists()
    with pytest.raises(Forbidden):
        delete_brain(superuser.user, own)
