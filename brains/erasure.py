"""Erasure overrides immutability. Each app has an eraser for its tables, listed in settings."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import TypeVar
from uuid import UUID

from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.db import transaction
from django.db.models import Model, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils.crypto import salted_hmac
from django.utils.module_loading import import_string
from django_q.models import Task as JobResult

from brains import audit
from brains.actors import Actor
from brains.models import Brain, Device, RepositoryAlias, StoredResult, Task, TaskScope, Tombstone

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


def erase(actor: Actor, erasure: Erasure, *, preview: bool) -> None:
    """A preview is the real thing, rolled back, so the two cannot differ."""
    with transaction.atomic():
        for eraser in settings.ERASERS:
            import_string(eraser)(actor, erasure)
        transaction.set_rollback(preview)
    if not preview:
        tombstone = Tombstone.objects.create(
            brain=erasure.brain,
            kind=erasure.kind,
            erased_ids=sorted(erasure.ids),
            text_digest=_digest(erasure.text) if erasure.text else "",
            text_length=len(erasure.text) or None,
            counts=dict(erasure.counts),
            user=actor.user,
        )
        audit.record(actor, f"erase.{erasure.kind}", tombstone)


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
    brain, in_json = erasure.brain, json.dumps(literal, ensure_ascii=False)[1:-1]
    own_results = Q(brain=brain) | Q(user=brain.owner_id)
    results.filter(own_results, text__icontains=in_json).update(result=None, fingerprint="")
    erasure.counts["labels"] += sum(
        len(changed)
        for changed in (
            blot_out(Task.objects.filter(brain=brain), literal, "title"),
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


def _digest(text: str) -> str:
    return salted_hmac("recollect.erasure", text.casefold(), algorithm="sha256").hexdigest()
