"""A session as the portal shows it: turns, each with the claims that were learned from it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from uuid import UUID

from django.db.models import Count, Max, Q

from brains.core.actors import Actor
from memory.access import access_source, visible_claims
from memory.claims.schemas import ClaimOutput
from memory.claims.selectors import describe_claim
from memory.models import Citation, Passage

_MESSAGES = (Passage.Kind.PROMPT, Passage.Kind.REPLY)


@dataclass(frozen=True)
class Step:
    """One message, or an unbroken run of tool calls."""

    passages: list[Passage]

    @property
    def is_message(self) -> bool:
        return self.passages[0].kind in _MESSAGES

    @property
    def failures(self) -> int:
        return sum(passage.succeeded is False for passage in self.passages)

    @property
    def positions(self) -> list[int]:
        return [passage.position for passage in self.passages]


@dataclass(frozen=True)
class Turn:
    number: int  # 0 for what came before the first prompt.
    passages: list[Passage] = field(default_factory=list)
    claims: list[ClaimOutput] = field(default_factory=list)

    @property
    def is_continued(self) -> bool:
        return self.number > 0 and self.passages[0].kind != Passage.Kind.PROMPT

    @property
    def at(self) -> datetime | None:
        return self.passages[0].at

    @property
    def steps(self) -> list[Step]:
        runs = groupby(self.passages, lambda p: p.position if p.kind in _MESSAGES else None)
        return [Step(list(run)) for _, run in runs]


@dataclass(frozen=True)
class Timeline:
    turns: list[Turn]
    prompts: int
    calls: int
    failures: int


def read_timeline(actor: Actor, source_id: UUID, *, start: int, limit: int) -> Timeline:
    """Group one page of a session's passages into turns, and count over the whole session."""
    passages = access_source(actor, source_id).passages
    is_prompt = Q(kind=Passage.Kind.PROMPT)
    counts = passages.aggregate(
        earlier=Count("pk", filter=is_prompt & Q(position__lt=start)),
        prompts=Count("pk", filter=is_prompt),
        calls=Count("pk", filter=~Q(kind__in=_MESSAGES)),
        failures=Count("pk", filter=Q(succeeded=False)),
    )
    number = counts.pop("earlier")
    turns: list[Turn] = []
    for passage in passages.filter(position__gte=start)[:limit]:
        number += passage.kind == Passage.Kind.PROMPT
        if not turns or turns[-1].number != number:
            turns.append(Turn(number))
        turns[-1].passages.append(passage)
    if turns:
        _add_claims(actor, source_id, turns)
    return Timeline(turns, **counts)


def _add_claims(actor: Actor, source_id: UUID, turns: Sequence[Turn]) -> None:
    """Add each claim to the turn that holds the last passage that it cites."""
    starts = [turn.passages[0].position for turn in turns]
    completed = dict(
        Citation.objects.filter(source=source_id, is_repetition=False)
        .values_list("claim")
        .annotate(last=Max("passage__position"))
        .filter(last__range=(starts[0], turns[-1].passages[-1].position))
    )
    claims = visible_claims(actor).filter(pk__in=completed).order_by("created_at")
    for claim in claims.select_related("author", "brain", "repository"):
        turns[bisect_right(starts, completed[claim.pk]) - 1].claims.append(describe_claim(claim))
