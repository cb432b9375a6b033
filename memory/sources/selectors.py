"""Read sources and their passages, and a session as turns with the claims learned from each."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, Max, Q

from brains.core.actors import Actor
from brains.core.schemas import paginate
from brains.core.scopes import resolve_scope
from memory.access import access_source, is_private, visible_claims, visible_sources
from memory.claims.schemas import ClaimOutput
from memory.claims.selectors import describe_claim
from memory.links import link_to
from memory.models import Citation, Passage, Source
from memory.sources import schemas
from memory.sources.services import versions_of

_VERSIONS_SHOWN = 20


def list_sources(actor: Actor, payload: schemas.ListSourcesInput) -> schemas.SourcesOutput:
    in_scope = resolve_scope(actor, payload).as_filter(actor)
    sources = visible_sources(actor).filter(in_scope, brain=actor.brain, replaced_at=None)
    if payload.kind:
        kinds = payload.kind if isinstance(payload.kind, list) else [payload.kind]
        sources = sources.filter(kind__in=kinds)
    page, cursor = paginate(sources.select_related("author", "brain", "repository"), payload)
    return schemas.SourcesOutput(items=[describe_source(source) for source in page], next=cursor)


def inspect_source(actor: Actor, payload: schemas.InspectSourceInput) -> schemas.SourceDetailOutput:
    source = access_source(actor, payload.id)
    passages = list(source.passages.filter(position__gte=payload.start)[: payload.limit + 1])
    shown = [schemas.PassageOutput.model_validate(p) for p in passages]
    return schemas.SourceDetailOutput(
        **dict(describe_source(source)),
        passages=shown[: payload.limit],
        next=passages[-1].position if len(passages) > payload.limit else None,
    )


def list_versions(actor: Actor, source_id: UUID) -> list[schemas.SourceOutput]:
    """Return a document's versions, newest first."""
    versions = visible_sources(actor) & versions_of(access_source(actor, source_id))
    newest = versions.select_related("author", "brain", "repository").order_by("-created_at")
    return [describe_source(each) for each in newest[:_VERSIONS_SHOWN]]


def describe_source(source: Source) -> schemas.SourceOutput:
    return schemas.SourceOutput(
        id=source.pk,
        kind=Source.Kind(source.kind),
        title=source.title,
        ref=source.ref or None,
        path=source.path or None,
        version=source.version,
        current=source.replaced_at is None,
        private=is_private(source),
        author=source.author.username,
        repository=source.repository.key if source.repository else None,
        environment=source.environment or None,
        created_at=source.created_at,
        url=link_to(source),
    )


class Step(NamedTuple):
    """One message, or an unbroken run of tool calls."""

    passages: list[Passage]

    @property
    def is_message(self) -> bool:
        return self.passages[0].kind in Passage.MESSAGES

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
        runs = groupby(self.passages, lambda p: p.position if p.kind in Passage.MESSAGES else None)
        return [Step(list(run)) for _, run in runs]


class Timeline(NamedTuple):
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
        calls=Count("pk", filter=~Q(kind__in=Passage.MESSAGES)),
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
