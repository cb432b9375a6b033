import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django_q.models import OrmQ

from brains.core.errors import Forbidden
from brains.models import AuditEvent, Brain
from brains.services import deletion
from brains.services.brains import add_brain
from brains.services.deletion import delete_brain
from memory import tasks
from memory.models import Claim, Entry, Passage, Posting, Source
from runners.example.replay import SLUG
from skills.models import Revision, Skill
from tests.support.console import act, as_staff, page_of
from tests.support.database import tables_holding
from tests.support.exports import fill_rich_brain
from tests.support.sessions import run_jobs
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


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(deletion, "ROWS_AT_ONCE", 3)


def import_turns(person, count):
    turns = [{"text": f"The kestrel hunts on day {number}."} for number in range(count)]
    person.api("source.import", title=f"{count} days", turns=turns)


def test_a_large_brain_closes_at_once_and_jobs_delete_it(superuser, manager, small_batches):
    import_turns(manager, 10)
    superuser.api.at("personal")("memory.contribute", text="Tag first.")
    shop, browser = manager.brain, superuser.browser
    log = AuditEvent.objects.filter(brain=shop.pk).values_list("action", flat=True)

    answer = browser.post(page_of(Brain, "delete", shop.pk), {"post": "yes"}, follow=True)

    assert "Shop is closed" in answer.text
    assert (Passage.objects.count(), log.first()) == (7, "brain.delete")
    assert manager.api.refusal("memory.recall", query="kestrel")[0] == 401
    for slug in ("shop", Brain.with_deleted.get(pk=shop.pk).slug):
        for person in (manager, superuser):
            assert person.browser.get(f"/brains/{slug}/").status_code == 404
    assert "kestrel hunts" not in browser.get("/search/", {"q": "kestrel"}).text
    assert "10 days" not in browser.get(page_of(Source)).text
    successor = add_brain(slug="shop", name="Shop")

    OrmQ.objects.all().delete()  # As if a worker had been killed.
    tasks.sweep()
    run_jobs()
    tasks.sweep()

    connection.check_constraints()
    assert tables_holding("kestrel") == []
    assert list(Brain.with_deleted.filter(name="Shop")) == [successor]
    assert (log.first(), Claim.objects.count()) == ("brain.purge", 1)


def test_batches_reach_every_kind_of_row(superuser, monkeypatch):
    brain = fill_rich_brain()[0].brain
    monkeypatch.setattr(deletion, "ROWS_AT_ONCE", 1)
    assert not delete_brain(superuser.user, brain)
    run_jobs()
    connection.check_constraints()
    assert not Brain.with_deleted.filter(pk=brain.pk).exists()


def test_the_request_does_no_more_for_a_larger_brain(superuser, manager, outsider, small_batches):
    counts = []
    for person, size in ((manager, 4), (outsider, 400)):
        import_turns(person, size)
        with CaptureQueriesContext(connection) as queries:
            delete_brain(superuser.user, person.brain)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_job_leaves_an_open_brain_alone(manager):
    import_turns(manager, 2)
    deletion.purge(manager.brain.pk)
    assert Passage.objects.count() == 2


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
