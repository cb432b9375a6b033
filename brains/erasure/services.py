"""Erasing content, even from otherwise immutable rows. Settings list each app's eraser."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC
from uuid import UUID

from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import BooleanField, CharField, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Concat
from django.utils.module_loading import import_string

from brains import audit
from brains.core.actors import Actor
from brains.erasure import redaction
from brains.erasure.fingerprints import Fingerprint, encrypt_fingerprints
from brains.erasure.tables import Erasing, erasable_tables
from brains.models import AuditEvent, Brain, Device, StoredResult, TaskScope, Token, Tombstone

_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# It reads each stored result once, however many ids there are.
_NAMES_AN_ID = f"""
    EXISTS (
        SELECT FROM regexp_matches(result::text, '{_UUID}', 'g') AS found
        WHERE found[1] = ANY(%s::text[])
    )
"""


@dataclass
class Erasure:
    """What to erase. An eraser adds the ids of dependent rows, for the erasers after it."""

    brain: Brain
    kind: Tombstone.Kind
    ids: set[UUID] = field(default_factory=set)
    reworded: set[UUID] = field(default_factory=set)
    text: str = ""
    counts: Counter[str] = field(default_factory=Counter)
    # Fingerprints of a string's spellings, or of a claim's quotes. A replay starts with them.
    fingerprints: list[Fingerprint] = field(default_factory=list)
    is_replay: bool = False
    # Format version 1 also erased a string from the personal claims that were learned here.
    spares_personal_claims: bool = True


def erase(actor: Actor, erasure: Erasure, *, preview: bool) -> None:
    """Erase a claim or a source. A preview does the same, and rolls it back."""
    with transaction.atomic():
        run_erasers(actor, erasure)
        transaction.set_rollback(preview)
    record_erasure(actor, erasure, preview=preview)


def record_erasure(actor: Actor, erasure: Erasure, *, preview: bool) -> None:
    if preview:
        audit.record(actor, "erase.preview", erasure.brain, kind=erasure.kind)
    else:
        tombstone = leave_tombstone(erasure, actor.user, by_manager=actor.can_manage)
        audit.record(actor, f"erase.{erasure.kind}", tombstone)


def run_erasers(actor: Actor, erasure: Erasure) -> None:
    for eraser in settings.ERASERS:
        import_string(eraser)(actor, erasure)


def leave_tombstone(erasure: Erasure, user: User, *, by_manager: bool) -> Tombstone:
    return Tombstone.objects.create(
        brain=erasure.brain,
        brain_key=stable_key(erasure.brain),
        user=user,
        user_key=stable_key(user),
        by_manager=by_manager,
        kind=erasure.kind,
        erased_ids=sorted(erasure.ids),
        sealed_prints=encrypt_fingerprints(erasure.fingerprints),
        spared_personal_claims=True,
        counts=dict(erasure.counts),
    )


def stable_key(row: Brain | User) -> str:
    """Return a key that names the row in every backup, and no row of another installation."""
    made_at = row.created_at if isinstance(row, Brain) else row.date_joined
    return f"{row.pk}@{made_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}"


def erase_from_brains(actor: Actor, erasure: Erasure) -> None:
    """Erase this app's rows, then the string from any table that still has it. Runs last."""
    results = StoredResult.objects.all()
    if ids := [str(each) for each in erasure.ids | erasure.reworded]:
        names_one = RawSQL(_NAMES_AN_ID, [ids], output_field=BooleanField())
        # The row stays, so that a retry of its request cannot store the content again.
        results.filter(names_one).update(result=None, fingerprint="")
    if not (literal := erasure.text):
        return
    brain = erasure.brain
    answered = redaction.rows_containing(StoredResult.objects.filter(brain=brain), literal)
    results.filter(pk__in=[row.pk for row in answered]).update(result=None, fingerprint="")
    # A device that also serves another Brain is shown there too.
    elsewhere = Token.objects.exclude(brain=brain).values("device")
    redaction.redact_rows(
        Device.objects.filter(tokens__brain=brain).exclude(pk__in=elsewhere), literal
    )
    _redact_scopes(brain, literal)
    _redact_admin_history(brain, literal)
    for table in erasable_tables():
        if table.erasing is Erasing.DELETE:
            redaction.delete_containing(table.rows_of(brain), literal)
        elif table.erasing is not Erasing.BY_ITS_APP:
            rewrite = (
                redaction.mask_glob if table.erasing is Erasing.MASK else redaction.redact_text
            )
            redaction.redact_rows(table.rows_of(brain), literal, rewrite=rewrite)


def _redact_scopes(brain: Brain, literal: str) -> None:
    # A trigger refuses updates, so each is stored anew under its own id.
    scopes = redaction.delete_containing(TaskScope.objects.filter(task__brain=brain), literal)
    for scope in scopes:
        scope.environment = redaction.redact_text(scope.environment, literal)[:60]
        scope.repositories = [
            key[:300] for key in redaction.redact_value(scope.repositories, literal)
        ]
    TaskScope.objects.bulk_create(scopes)


def _redact_admin_history(brain: Brain, literal: str) -> None:
    """Redact admin's history of the Brain's rows. The audit log knows them even once deleted."""
    target = Concat("content_type__model", Value(":"), "object_id", output_field=CharField())
    own = AuditEvent.objects.filter(brain=brain).values("target")
    entries = LogEntry.objects.alias(target=target).filter(target__in=own)
    redaction.redact_rows(entries, literal, "object_repr", "change_message")
