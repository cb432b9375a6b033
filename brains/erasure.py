"""Erasure overrides immutability. Each app has an eraser for its tables, listed in settings."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC
from uuid import UUID

from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import CharField, TextField, Value
from django.db.models.functions import Cast, Concat
from django.utils.module_loading import import_string

from brains import audit
from brains.actors import Actor
from brains.blotting import blot_out, delete_holding, holding, masked, rewritten, without
from brains.models import AuditEvent, Brain, Device, StoredResult, TaskScope, Token, Tombstone
from brains.tables import Erasing, erasable_tables
from brains.text_prints import TextPrint, seal_prints


@dataclass
class Erasure:
    """What is to go. An eraser adds the ids of what goes with it, for the erasers after it."""

    brain: Brain
    kind: Tombstone.Kind
    ids: set[UUID] = field(default_factory=set)
    reworded: set[UUID] = field(default_factory=set)
    text: str = ""
    counts: Counter[str] = field(default_factory=Counter)
    # Of a string's spellings, or the quotes that went with a claim. A replay is given them.
    prints: list[TextPrint] = field(default_factory=list)
    is_replay: bool = False
    # Format version 1 also erased a string from the personal claims that were learned here.
    spares_personal_claims: bool = True


def erase(actor: Actor, erasure: Erasure, *, preview: bool) -> None:
    """Erase a claim or a source. A preview is the real thing, rolled back."""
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
        brain_key=lasting_key(erasure.brain),
        user=user,
        user_key=lasting_key(user),
        by_manager=by_manager,
        kind=erasure.kind,
        erased_ids=sorted(erasure.ids),
        sealed_prints=seal_prints(erasure.prints),
        spared_personal_claims=True,
        counts=dict(erasure.counts),
    )


def lasting_key(row: Brain | User) -> str:
    """Names it in every backup. In another installation, its id alone would name a stranger."""
    made_at = row.created_at if isinstance(row, Brain) else row.date_joined
    return f"{row.pk}@{made_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}"


def erase_from_brains(actor: Actor, erasure: Erasure) -> None:
    """This app's eraser. It runs last, and takes the string from every table that still has it."""
    results = StoredResult.objects.annotate(text=Cast("result", TextField()))
    for erased_id in erasure.ids | erasure.reworded:
        # The row stays, so that a retry of its request cannot store the content again.
        results.filter(text__contains=str(erased_id)).update(result=None, fingerprint="")
    if not (literal := erasure.text):
        return
    brain = erasure.brain
    answered = [row.pk for row in holding(StoredResult.objects.filter(brain=brain), literal)]
    results.filter(pk__in=answered).update(result=None, fingerprint="")
    # A device that also serves another Brain is shown there too.
    elsewhere = Token.objects.exclude(brain=brain).values("device")
    blot_out(Device.objects.filter(tokens__brain=brain).exclude(pk__in=elsewhere), literal)
    _blot_out_scopes(brain, literal)
    _blot_out_admin_history(brain, literal)
    for table in erasable_tables():
        if table.erasing is Erasing.DELETE:
            delete_holding(table.rows_of(brain), literal)
        elif table.erasing is not Erasing.BY_ITS_APP:
            rewrite = masked if table.erasing is Erasing.MASK else without
            blot_out(table.rows_of(brain), literal, rewrite=rewrite)


def _blot_out_scopes(brain: Brain, literal: str) -> None:
    # A trigger refuses updates, so each is stored anew under its own id.
    scopes = delete_holding(TaskScope.objects.filter(task__brain=brain), literal)
    for scope in scopes:
        scope.environment = without(scope.environment, literal)[:60]
        scope.repositories = [key[:300] for key in rewritten(scope.repositories, literal)]
    TaskScope.objects.bulk_create(scopes)


def _blot_out_admin_history(brain: Brain, literal: str) -> None:
    """The audit log knows which rows were the Brain's, even once they are deleted."""
    target = Concat("content_type__model", Value(":"), "object_id", output_field=CharField())
    own = AuditEvent.objects.filter(brain=brain).values("target")
    entries = LogEntry.objects.alias(target=target).filter(target__in=own)
    blot_out(entries, literal, "object_repr", "change_message")
