"""Erasing content, even from otherwise immutable rows. Settings list each app's eraser."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC
from functools import lru_cache, reduce
from operator import or_
from typing import Any, TypeVar
from uuid import UUID

from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import CharField, F, Func, Model, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, Concat
from django.db.models.lookups import IContains
from django.utils.crypto import salted_hmac
from django.utils.module_loading import import_string

from brains import audit
from brains.core.actors import Actor
from brains.erasure.fingerprints import Fingerprint, seal_prints, strings_in
from brains.erasure.tables import Erasing, erasable_tables, tables
from brains.models import AuditEvent, Brain, Device, StoredResult, TaskScope, Token, Tombstone

RowT = TypeVar("RowT", bound=Model)

MARK = "[erased]"
# A shorter string would be found in the end of one line and the start of the next by chance.
_MIN_TO_SPAN_LINES = 8
_INVISIBLE = "\u00ad\u200b"
_NOISE = f" \t\r\n*~-\\{_INVISIBLE}"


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
    prints: list[Fingerprint] = field(default_factory=list)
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
    """Return a key that names the row in every backup, and no row of another installation."""
    made_at = row.created_at if isinstance(row, Brain) else row.date_joined
    return f"{row.pk}@{made_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}"


def erase_from_brains(actor: Actor, erasure: Erasure) -> None:
    """Erase this app's rows, then the string from any table that still has it. Runs last."""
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
    redact_rows(Device.objects.filter(tokens__brain=brain).exclude(pk__in=elsewhere), literal)
    _redact_scopes(brain, literal)
    _redact_admin_history(brain, literal)
    for table in erasable_tables():
        if table.erasing is Erasing.DELETE:
            delete_holding(table.rows_of(brain), literal)
        elif table.erasing is not Erasing.BY_ITS_APP:
            rewrite = mask_glob if table.erasing is Erasing.MASK else without
            redact_rows(table.rows_of(brain), literal, rewrite=rewrite)


def _redact_scopes(brain: Brain, literal: str) -> None:
    # A trigger refuses updates, so each is stored anew under its own id.
    scopes = delete_holding(TaskScope.objects.filter(task__brain=brain), literal)
    for scope in scopes:
        scope.environment = without(scope.environment, literal)[:60]
        scope.repositories = [key[:300] for key in rewritten(scope.repositories, literal)]
    TaskScope.objects.bulk_create(scopes)


def _redact_admin_history(brain: Brain, literal: str) -> None:
    """Redact admin's history of the Brain's rows. The audit log knows them even once deleted."""
    target = Concat("content_type__model", Value(":"), "object_id", output_field=CharField())
    own = AuditEvent.objects.filter(brain=brain).values("target")
    entries = LogEntry.objects.alias(target=target).filter(target__in=own)
    redact_rows(entries, literal, "object_repr", "change_message")


@lru_cache(maxsize=16)
def pattern_of(literal: str) -> re.Pattern[str]:
    """Return a pattern that finds the string in any case and with any white space.

    It also matches across a line break or a mark of emphasis, which a converted document may have
    in the middle of a key.
    """
    # Each gap is possessive and cannot take the character after it, so nothing backtracks.
    text, parts = " ".join(literal.split()), list[str]()
    for before, character in zip(f"\0{text}", text, strict=False):
        marks = re.escape("".join(mark for mark in f"*~{_INVISIBLE}" if mark != character))
        if before == " ":
            escaped = "" if character == "\\" else r"|\\[nrt]"
            parts.append(rf"[{marks}]*+(?:\s{escaped})(?:[\s{marks}]{escaped})*+")
        elif parts and character != " ":
            line_break = rf"|{'' if character == '-' else '-?'}[ \t]*+\n\s*+"
            parts.append(f"(?:[{marks}]{line_break * (len(text) >= _MIN_TO_SPAN_LINES)})*+")
        parts.append("" if character == " " else re.escape(character))
    return re.compile("".join(parts), re.IGNORECASE)


def without(text: str, literal: str) -> str:
    return pattern_of(literal).sub(MARK, text)


def mask_glob(glob: str, literal: str) -> str:
    """Return a glob that matches the same names, and spells only the string's two ends."""

    def mask(found: re.Match[str]) -> str:
        return found[0][0] + re.sub(r"[^*/]", "?", found[0][1:-1]) + found[0][-1]

    return pattern_of(literal).sub(mask, glob)


def renamed(name: str, literal: str) -> str:
    """Return a name that is still valid and unique, and the same wherever the old one stood."""
    if without(name, literal) == name:
        return name
    return f"erased_{salted_hmac('erased name', name).hexdigest()[:8]}"


def rewritten(value: Any, literal: str, rewrite: Callable[[str, str], str] = without) -> Any:
    """Rewrite each string in a value, which may be a list or JSON."""
    if isinstance(value, dict):
        return {rewrite(key, literal): rewritten(v, literal, rewrite) for key, v in value.items()}
    if isinstance(value, list):
        return [rewritten(item, literal, rewrite) for item in value]
    changed = value if value is None else rewrite(str(value), literal)
    return value if changed == str(value) else changed


def may_hold(text: Any, literal: str) -> Q:
    """Return a condition that is true of every text with the string, and of few others."""
    words = (word.translate(dict.fromkeys(map(ord, _NOISE))) for word in literal.split())
    # The database may fold only the case of ASCII, and it escapes quotes in lists and JSON.
    runs = (run for word in words for run in re.findall(r"[!#-~]+|[\u3040-\ud7ff]+", word))
    bare = Func(text, Value(_NOISE), Value(""), function="translate", output_field=TextField())
    return Q(IContains(bare, max(runs, key=len, default="")[:64]))


def holding(rows: QuerySet[RowT], literal: str, *fields: str) -> Iterator[RowT]:
    """Yield the rows that hold the string in these fields, or else in any that is erased."""
    fields = fields or tuple(tables()[rows.model].erased.split())
    likely = reduce(or_, (may_hold(Cast(F(name), TextField()), literal) for name in fields))
    for row in rows.filter(likely).iterator(200):
        if any(matches_in(row, literal, *fields)):
            yield row


def matches_in(row: Model, literal: str, *fields: str) -> Iterator[re.Match[str]]:
    for text in strings_in([getattr(row, name) for name in fields]):
        yield from pattern_of(literal).finditer(text)


def redact_rows(
    rows: QuerySet[RowT], literal: str, *fields: str, rewrite: Callable[[str, str], str] = without
) -> list[RowT]:
    """Replace the string in these fields, or else in all that are erased. Return the rows."""
    fields = fields or tuple(tables()[rows.model].erased.split())
    changed = list(holding(rows, literal, *fields))
    for row in changed:
        for name in fields:
            value = rewritten(getattr(row, name), literal, rewrite)
            setattr(row, name, _truncate(value, row._meta.get_field(name)))
        row.save(update_fields=fields)
    return changed


def delete_holding(rows: QuerySet[RowT], literal: str, *fields: str) -> list[RowT]:
    found = list(holding(rows, literal, *fields))
    rows.model._base_manager.filter(pk__in=[row.pk for row in found]).delete()
    return found


def _truncate(value: Any, field: Any) -> Any:
    """Cut a value to its field's length, since the mark may be longer than what it replaces."""
    if items := getattr(field, "base_field", None):
        return [item[: items.max_length] for item in value]
    return value[: field.max_length] if isinstance(value, str) else value
