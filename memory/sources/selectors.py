"""Read sources and their passages."""

from uuid import UUID

from brains.core.actors import Actor
from brains.core.schemas import paginate
from brains.core.scopes import resolve_scope
from memory.access import access_source, is_private, visible_sources
from memory.links import link_to
from memory.models import Source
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
    shown = [schemas.PassageOutput.model_validate(p, from_attributes=True) for p in passages]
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
