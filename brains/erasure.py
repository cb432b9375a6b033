"""Erasure overrides immutability. Each app has an eraser for its tables, listed in settings."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC
from typing import TypeVar
from uuid import UUID

from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Model, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils.module_loading import import_string
from django_q.models import Task as JobResult

from brains import audit
from brains.actors import Actor
from brains.models import Brain, Device, RepositoryAlias, StoredResult, Task, TaskScope, Tombstone
from brains.text_prints import TextPrint, print_of, seal_prints, strings_in

RowT = TypeVar("RowT", bound=Model)

MARK = "[erased]"


@dataclass
class Erasure:
    """What is to go. An eraser adds the ids of what goes with it, for the erasers after it."""

    brain: Brain
    kind: Tombstone.Kind
    ids: set[UUID] = field(default_factory=set)
    reworded: set[UUID] = field(default_factory=set)
    text: str = ""
    counts: Counter[str] = field(default_factory=Counter)
    # Of the quotes that went with a claim. A replay is given them, and its ids may name nothing.
    prints: list[TextPrint] = field(default_factory=list)
    is_replay: bool = False


def erase(actor: Actor, erasure: Erasure, *, preview: bool) -> None:
    """A preview is the real thing, rolled back, so the two cannot differ."""
    with transaction.atomic():
        run_erasers(actor, erasure)
        if not preview:
            tombstone = leave_tombstone(erasure, actor.user, by_manager=actor.can_manage)
            audit.record(actor, f"erase.{erasure.kind}", tombstone)
        transaction.set_rollback(preview)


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
        sealed_prints=seal_prints([print_of(erasure.text)] if erasure.text else erasure.prints),
        counts=dict(erasure.counts),
    )


def lasting_key(row: Brain | User) -> str:
    """Names it in every backup. In another installation, its id alone would name a stranger."""
    made_at = row.created_at if isinstance(row, Brain) else row.date_joined
    return f"{row.pk}@{made_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}"


def without(text: str, literal: str) -> str:
    """In any case, and however its white space was folded."""
    return re.sub(r"\s+".join(map(re.escape, literal.split())), MARK, text, flags=re.IGNORECASE)


def blot_out(rows: QuerySet[RowT], literal: str, *fields: str) -> list[RowT]:
    """Replace a literal string in these fields, and return the rows that held it."""
    longest_word = max(literal.split(), key=len)
    holds_it = Q.create([(f"{name}__icontains", longest_word) for name in fields], Q.OR)
    changed = []
    for row in rows.filter(holds_it):
        before = [getattr(row, name) for name in fields]
        for name, value in zip(fields, before, strict=True):
            limit = getattr(row._meta.get_field(name), "max_length", None)
            setattr(row, name, without(value, literal)[:limit])
        if before != [getattr(row, name) for name in fields]:
            row.save(update_fields=fields)
            changed.append(row)
    return changed


def erase_from_brains(actor: Actor, erasure: Erasure) -> None:
    """This app's eraser."""
    results = StoredResult.objects.annotate(text=Cast("result", TextField()))
    for erased_id in erasure.ids | erasure.reworded:
        # The row stays, so that a retry of its request cannot store the content again.
        results.filter(text__contains=str(erased_id)).update(result=None, fingerprint="")
    if not (literal := erasure.text):
        return
    brain, own_results = erasure.brain, Q(brain=erasure.brain) | Q(user=erasure.brain.owner_id)
    word = json.dumps(max(literal.split(), key=len), ensure_ascii=False)[1:-1]
    for stored in results.filter(own_results, text__icontains=word):
        if any(without(text, literal) != text for text in strings_in(stored.result)):
            results.filter(pk=stored.pk).update(result=None, fingerprint="")
    erasure.counts["labels"] += sum(
        len(changed)
        for changed in (
            blot_out(Task.objects.filter(brain=brain), literal, "title", "branch", "folder"),
            blot_out(Brain.objects.filter(pk=brain.pk), literal, "name", "description"),
            blot_out(Device.objects.filter(tokens__brain=brain).distinct(), literal, "name"),
            blot_out(brain.repositories.all(), literal, "key"),
            _blot_out_scopes(brain, literal),
        )
    )
    RepositoryAlias.objects.filter(brain=brain, key__icontains=literal).delete()
    blot_out(LogEntry.objects.all(), literal, "object_repr", "change_message")
    # A failed job's result is a traceback, which may quote anything.
    JobResult.objects.filter(success=False).update(result=None)


def _blot_out_scopes(brain: Brain, literal: str) -> list[TaskScope]:
    holds_it = Q(environment__icontains=literal) | Q(repositories__icontains=literal)
    scopes = list(TaskScope.objects.filter(holds_it, task__brain=brain))
    # A trigger refuses updates, so each is stored anew under its own id.
    TaskScope.objects.filter(pk__in=[scope.pk for scope in scopes]).delete()
    for scope in scopes:
        scope.environment = without(scope.environment, literal)[:60]
        scope.repositories = [without(key, literal)[:300] for key in scope.repositories]
    return TaskScope.objects.bulk_create(scopes)
