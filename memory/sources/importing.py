import hashlib
import json

from django.utils import timezone

from brains import audit
from brains.actors import Actor
from brains.errors import Invalid
from brains.locks import hold_until_commit
from brains.scopes import resolve_scope
from brains.services.repositories import register_repository
from brains.text import scrub_written
from memory.llm.backlog import queue_windows
from memory.models import Origin, Passage, Source
from memory.recall import indexing
from memory.sources import schemas
from memory.sources.splitting import normalise_newlines, split_document


def import_source(actor: Actor, payload: schemas.ImportInput) -> schemas.ImportOutput:
    """Store a source. The same content again is the same source; new content, its next version."""
    scope = resolve_scope(actor, payload)
    passages = _cut(payload, Origin.AGENT if actor.is_agent else Origin.DOCUMENT)
    if not passages:
        raise Invalid("There is no text to import: it is empty, or all of it is private.")
    source = Source(
        brain=actor.brain,
        kind=Source.Kind.CONVERSATION if payload.turns else Source.Kind.DOCUMENT,
        title=payload.title,
        ref=payload.ref or "",
        digest=_digest(payload.title, passages),
        by_agent=actor.is_agent,
        author=actor.user,
        device_id=actor.token.device_id if actor.token else None,
        repository=register_repository(actor.brain, scope.only_repository()),
        environment=scope.environment,
    )

    hold_until_commit("source", actor.brain.pk, source.ref or source.digest)
    previous = _current_version(source)
    if previous and previous.digest == source.digest:
        source = previous
    else:
        if previous:
            _retire(previous)
            source.version = previous.version + 1
        source.save()
        store_passages(source, passages)
        queue_windows(source, passages)
        audit.record(actor, "source.import", source, passages=len(passages))
    return schemas.ImportOutput(id=source.pk, version=source.version, passages=len(passages))


def store_passages(source: Source, passages: list[Passage], *, start: int = 0) -> None:
    for position, passage in enumerate(passages, start):
        passage.source, passage.position = source, position
    Passage.objects.bulk_create(passages, batch_size=1000)
    indexing.index_passages(passages)


def _cut(payload: schemas.ImportInput, origin: Origin) -> list[Passage]:
    if payload.turns is None:
        pieces = split_document(_prepare(payload.text or ""))
        return [
            Passage(kind=Passage.Kind.TEXT, origin=origin, text=piece.text, line=piece.line)
            for piece in pieces
        ]
    return [
        Passage(
            kind=Passage.Kind.TURN,
            origin=origin,
            text=text,
            ref=turn.ref,
            speaker=turn.speaker,
            at=turn.at,
        )
        for turn in payload.turns
        if (text := _prepare(turn.text).strip())
    ]


def _prepare(text: str) -> str:
    return scrub_written(normalise_newlines(text))


def _digest(title: str, passages: list[Passage]) -> str:
    content = [title, *([p.text, p.ref, p.speaker, str(p.at)] for p in passages)]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _current_version(source: Source) -> Source | None:
    versions = Source.objects.exclude(kind=Source.Kind.SESSION).filter(
        brain=source.brain,
        ref=source.ref,
        repository=source.repository,
        environment=source.environment,
        by_agent=source.by_agent,
        replaced_at=None,
    )
    if source.by_agent:
        # An agent must not be able to displace what a person or another agent imported.
        versions = versions.filter(author=source.author)
    # Not first(), whose ordering tempts the planner to walk through every source.
    return next(iter(versions if source.ref else versions.filter(digest=source.digest)), None)


def _retire(source: Source) -> None:
    source.replaced_at = timezone.now()
    source.save(update_fields=["replaced_at"])
    indexing.unindex_source(source)
