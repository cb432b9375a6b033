"""Erasures meet data from before them. A savepoint stands for the backup."""

from contextlib import contextmanager

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection, transaction

from brains.models import Brain, Role, Tombstone
from brains.services.deletion import delete_brain
from config.backups.ledger import apply_erasures, current_ledger
from memory.models import Source
from tests.support.database import tables_holding
from tests.support.people import Person
from tests.support.sessions import HostSession, prompt

MARKER, TRACE = "KESTREL-41", "kestrel"
SECRET = f"The launch is called {MARKER}."


@contextmanager
def after_the_backup(*, trace=TRACE):
    """What the block does is undone, and its ledger is then replayed."""
    with transaction.atomic():
        yield
        ledger = current_ledger()
        transaction.set_rollback(True)
    assert tables_holding(trace)
    assert apply_erasures([ledger, ledger], settings.SECRET_KEY)[1] == 0
    connection.check_constraints()
    assert tables_holding(trace) == []
    assert Tombstone.objects.count() == len(ledger.erasures)


def note(person, text, **more):
    return person.api("source.import", title="Notes", text=text, **more)["id"]


def cite(person, source, quote):
    evidence = [{"source": source, "quote": quote}]
    return person.api("memory.contribute", text=quote, evidence=evidence)["id"]


def test_a_claim_goes_with_its_quote(manager):
    claim = cite(manager, note(manager, f"{SECRET} Invoices round half-even."), SECRET)
    with after_the_backup():
        manager.api("memory.erase", id=claim)
    assert manager.api.recalled("invoices") == ["[erased] Invoices round half-even."]


def test_a_quote_goes_though_its_claim_and_its_eraser_are_newer_than_the_backup(manager, shop):
    source = note(manager, f"{SECRET} Invoices round half-even.")
    with after_the_backup():
        newcomer = Person("newcomer", shop, Role.MANAGER)
        newcomer.api("memory.erase", id=cite(newcomer, source, SECRET))
    assert manager.api.recalled("invoices") == ["[erased] Invoices round half-even."]
    assert Tombstone.objects.get().user is None


def test_a_writers_erasure_still_spares_what_others_wrote(manager, writer):
    source = note(manager, "Invoices round half-even.")
    evidence = [{"source": source, "quote": "Invoices round half-even."}]
    claim = writer.api("memory.contribute", text=SECRET, evidence=evidence)["id"]
    with after_the_backup():
        writer.api("memory.erase", id=claim)
    assert manager.api.recalled("invoices") == ["Invoices round half-even."]


def test_a_session_goes_with_its_claims_and_still_refuses_late_events(writer):
    session = HostSession(writer.agent).play(prompt(f"Remember: the code name is {MARKER}."))
    with after_the_backup():
        writer.api("source.erase", id=Source.objects.get().pk.hex)
    session.play(prompt(f"Remember: {MARKER} again."))
    assert tables_holding(TRACE) == []


def test_an_earlier_version_goes_though_the_erased_one_is_newer_than_the_backup(manager):
    cite(manager, note(manager, SECRET, ref="notes.md"), SECRET)
    with after_the_backup():
        manager.api("source.erase", id=note(manager, "Use another.", ref="notes.md"))
        manager.api("source.erase", id=note(manager, "Never in the backup."))


def test_a_revision_that_was_erased_alone_leaves_its_pages_history(manager, writer):
    page = manager.api("page.create", title="Launch", text="It is in May.")["id"]
    writer.api("page.update", id=page, base_revision=1, text=SECRET)
    with after_the_backup():
        writer.api("page.update", id=page, base_revision=2, text="It is in June.")
        writer.api("source.erase", id=Source.objects.get(version=2).pk.hex)
    manager.api("page.restore", id=page, revision=1)
    assert manager.api.recalled("May") == ["It is in May."]


@pytest.mark.parametrize("typed", ["red kestrel", "RED\n\tKESTREL"])
def test_a_string_goes_in_any_case_and_spacing_but_only_from_its_brain(manager, outsider, typed):
    note(manager, "Ask Red\nKestrel about invoices.", request_id="one")
    manager.api("page.create", title="Birds", text="The red\n  kestrel is fast.", request_id="two")
    note(outsider, "A blue heron.")
    with after_the_backup():
        manager.api("memory.erase_text", text=typed)
        manager.api("memory.erase_text", text="blue heron")
    assert manager.api.recalled("invoices") == ["Ask [erased] about invoices."]
    assert outsider.api.recalled("heron") == ["A blue heron."]


def test_erasures_that_build_on_each_other_are_all_repeated(manager):
    source = note(manager, f"Falcon guards {MARKER}. Then falcon feeds {MARKER}!")
    with after_the_backup():
        manager.api("memory.erase_text", text="falcon")
        manager.api("memory.erase", id=cite(manager, source, f"[erased] guards {MARKER}."))
        manager.api("memory.erase_text", text=f"[erased] feeds {MARKER}")


def test_an_erasure_that_the_backup_has_is_not_repeated_on_later_text(manager):
    manager.api("memory.erase_text", text=MARKER)
    note(manager, SECRET)
    assert apply_erasures([current_ledger()], settings.SECRET_KEY) == (0, 0)
    assert manager.api.recalled("launch") == [SECRET]


def test_a_deleted_brain_goes_again_with_what_was_erased_from_personal_ones(manager, superuser):
    HostSession(manager.agent).play(prompt(f"I prefer {MARKER} in answers."))
    assert manager.user.personal_brain.claims.exists()
    with after_the_backup():
        manager.api.at("personal")("memory.erase_text", text=MARKER)
        delete_brain(superuser.user, Brain.objects.get(slug="shop"))
    assert not Brain.objects.filter(slug="shop").exists()


def test_another_installations_brain_with_the_same_id_is_spared(shop, superuser):
    with transaction.atomic():
        Brain.objects.filter(pk=shop.pk).update(created_at="2001-01-01T00:00Z")
        User.objects.update(date_joined="2001-01-01T00:00Z")
        delete_brain(User.objects.get(pk=superuser.user.pk), Brain.objects.get(pk=shop.pk))
        ledger = current_ledger()
        transaction.set_rollback(True)
    assert apply_erasures([ledger], settings.SECRET_KEY) == (0, 0)
    assert Brain.objects.filter(pk=shop.pk).exists()
    assert Tombstone.objects.values_list("brain", "user").get() == (None, None)
