"""Recall: filter by access and scope, rank, pack, and note what each task received."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from django.db.models import Q, QuerySet

from brains.actors import Actor
from brains.scopes import Scope, resolve_scope
from memory.access import recallable_entries
from memory.models import Claim, Entry, Passage, Receipt
from memory.recall.items import Found, load_ranked
from memory.recall.packing import pack
from memory.recall.ranking import rank
from memory.recall.schemas import Channel, RecallInput, RecallOutput
from recollect_client.text import clip

_QUERY_CHARACTERS = 8000


class Occasion(StrEnum):
    RECALL = "recall"
    SESSION_START = "session_start"
    PROMPT = "prompt"
    FILE_READ = "file_read"


def recall(actor: Actor, payload: RecallInput) -> RecallOutput:
    entries = entries_in_scope(actor, resolve_scope(actor, payload), payload.as_of)
    return search(actor, entries, payload, Occasion.RECALL)


def entries_in_scope(actor: Actor, scope: Scope, as_of: datetime | None = None) -> QuerySet[Entry]:
    entries = recallable_entries(actor).filter(scope.as_filter(actor))
    if as_of is None:
        return entries.filter(until=None)
    return entries.filter(Q(until=None) | Q(until__gt=as_of), since__lte=as_of)


def search(
    actor: Actor, entries: QuerySet[Entry], payload: RecallInput, occasion: Occasion
) -> RecallOutput:
    query = clip(payload.query.strip(), _QUERY_CHARACTERS)
    channels = payload.channels or list(Channel)
    ranked = rank(entries, actor.readable_brain_ids, query, channels) if query else []
    found = load_ranked(actor, ranked[: payload.limit])
    return deliver(actor, found, occasion, budget=payload.budget_bytes, matches=len(ranked))


def deliver(
    actor: Actor,
    found: Sequence[Found],
    occasion: Occasion,
    *,
    budget: int,
    matches: int,
    preface: str = "",
) -> RecallOutput:
    packed = pack([row.item for row in found], budget=budget, matches=matches, preface=preface)
    delivered = [found[index] for index in packed.kept]
    if actor.task_scope:
        Receipt.objects.bulk_create(
            Receipt(
                task_id=actor.task_scope.task_id,
                claim=row.subject if isinstance(row.subject, Claim) else None,
                passage=row.subject if isinstance(row.subject, Passage) else None,
                occasion=occasion,
                scores={name: round(score, 3) for name, score in row.scores.items()},
                # A subagent may have asked, and then the session's own context lacks the answer.
                in_context=occasion is not Occasion.RECALL,
            )
            for row in delivered
        )
    return RecallOutput(
        items=[row.item for row in delivered], context=packed.context, omitted=packed.omitted
    )
