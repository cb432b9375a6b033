"""Import sources, and store each as a first or a further version."""

import hashlib
import json
import re
from itertools import chain, count
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field, InstanceOf

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Invalid, TooLarge
from brains.core.rows import insert_rows
from brains.core.schemas import scrub_written
from brains.core.scopes import resolve_scope
from brains.services.repositories import register_repository
from memory.claims.outdating import move_citations
from memory.documents.passages import normalise_newlines, passages_of_text, read_file
from memory.learning.documents import learn_from_document
from memory.llm.backlog import queue_windows
from memory.models import Origin, Passage, Source
from memory.search import index
from memory.sources import schemas
from recollect_client._shared.file_kinds import extension_of
from recollect_client._shared.read_guard import refusal_by_name

_ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:/")


class _ReadInput(schemas.ImportInput):
    passages: list[InstanceOf[Passage]] = Field(exclude=True)
    warnings: list[str] = Field(exclude=True)


def read_source(actor: Actor, payload: schemas.ImportInput) -> schemas.ImportInput:
    """Read the passages for `import_source`, before its transaction begins."""
    for name in filter(None, (payload.filename, payload.ref)):
        if reason := refusal_by_name(name):
            raise Invalid(f"{name} cannot be imported. {reason}")
    passages, warnings = _read(payload)
    if not passages:
        raise Invalid("There is no text to import: it is empty, or all of it is private.")
    return _ReadInput.model_construct(**dict(payload), passages=passages, warnings=warnings)


def import_source(actor: Actor, payload: schemas.ImportInput) -> schemas.ImportOutput:
    """Store a source. The same content again is the same source; new content, its next version."""
    assert isinstance(payload, _ReadInput)
    scope, passages = resolve_scope(actor, payload), payload.passages
    source = draft_source(
        actor,
        passages,
        kind=Source.Kind.CONVERSATION if payload.turns else Source.Kind.DOCUMENT,
        title=payload.title,
        ref=payload.ref or "",
        path=_path_of(payload),
        repository=register_repository(actor.brain, scope.only_repository()),
        environment=scope.environment,
    )

    advisory_lock(Lock.SOURCE, actor.brain.pk, source.ref or source.path or source.digest)
    previous = _resolve_name(source, passages, replace=payload.replace)
    for passage in passages:
        passage.at = passage.at or payload.modified_at
    is_new = previous is None or previous.digest != source.digest
    if is_new:
        store_version(source, passages, previous)
        if previous:
            move_citations(versions_of(source), by_agent=actor.is_agent)
        learn_from_document(source, passages)
        audit.record(actor, "source.import", source, passages=len(passages))
    stored = source if is_new or previous is None else previous
    return schemas.ImportOutput(
        id=stored.pk,
        title=stored.title,
        version=stored.version,
        passages=len(passages),
        changed=is_new,
        warnings=payload.warnings,
    )


def _read(payload: schemas.ImportInput) -> tuple[list[Passage], list[str]]:
    """Return the passages of the text, the turns or the file, and any warnings."""
    if payload.text is not None:
        return passages_of_text(payload.text), []
    if payload.turns:
        return [
            Passage(kind=Passage.Kind.TURN, text=text, ref=t.ref, speaker=t.speaker, at=t.at)
            for t in payload.turns
            if (text := scrub_written(normalise_newlines(t.text)).strip())
        ], []
    try:
        data = schemas.decode_base64(payload.content_base64 or "")
        return read_file(payload.filename or "", data, payload.encoding)
    except (Invalid, TooLarge) as error:
        raise type(error)(f"{payload.filename} cannot be imported. {error.message}") from None


def _path_of(payload: schemas.ImportInput) -> str:
    names = (name.replace("\\", "/") for name in (payload.ref, payload.filename) if name)
    paths = (name for name in names if extension_of(name).isalpha() and "://" not in name)
    return next(paths, payload.filename or "")


def _resolve_name(
    source: Source, passages: list[Passage], *, replace: bool | None
) -> Source | None:
    """Return the source that this one replaces, if any. Add a suffix to a name that is taken.

    A `ref` is chosen to name one document. But unrelated files can share a name, or a path on two
    machines.
    """
    is_chosen = source.ref and not _ABSOLUTE_PATH.match(source.ref)
    if is_chosen or not (source.ref or source.path):
        return _current_version(source)
    title, ref, username = source.title, source.ref, source.author.username

    def try_suffix(suffix: str) -> Source | None:
        source.title = title[: 300 - len(suffix)] + suffix
        source.ref = ref and ref[len(suffix) - 500 :] + suffix
        source.digest = _digest_of(source.title, passages)
        return _current_version(source)

    if replace:
        # Prefer the user's own file of that name, then their suffixed one, then another user's.
        if (existing := try_suffix("")) and existing.author_id == source.author_id:
            return existing
        return try_suffix(f" ({username})") or try_suffix("")
    suffixes = chain(["", f" ({username})"], (f" ({username} {n})" for n in count(2)))
    while existing := try_suffix(next(suffixes)):
        is_own = existing.author_id == source.author_id and replace is None
        if is_own or existing.digest == source.digest:
            break
    return existing


def _current_version(source: Source) -> Source | None:
    # Not first(), whose ordering tempts the planner to walk through every source.
    return next(iter(versions_of(source).filter(replaced_at=None)), None)


def versions_of(source: Source) -> QuerySet[Source]:
    """Select all of a source's versions.

    They share its `ref`. Without one they share its file name and title, or else its content.
    """
    if source.kind == Source.Kind.PAGE:
        return Source.objects.filter(page_revision__page__revisions=source.pk)
    if source.kind == Source.Kind.ATTACHMENT:
        return Source.objects.filter(pk=source.pk)
    apart = [Source.Kind.SESSION, Source.Kind.PAGE, Source.Kind.ATTACHMENT]
    versions = Source.objects.exclude(kind__in=apart).filter(
        brain=source.brain,
        ref=source.ref,
        tree=source.tree,
        repository=source.repository,
        environment=source.environment,
        by_agent=source.by_agent,
    )
    if source.by_agent:
        # An agent must not be able to displace what a person or another agent imported.
        versions = versions.filter(author=source.author)
    if source.ref:
        return versions
    if source.path:
        return versions.filter(path=source.path, title=source.title)
    return versions.filter(digest=source.digest)


def draft_source(actor: Actor, passages: list[Passage], **fields: Any) -> Source:
    """Return an unsaved source, and set its passages' origin: an agent's are trusted less."""
    for passage in passages:
        passage.origin = Origin.AGENT if actor.is_agent else Origin.DOCUMENT
    return Source(
        brain=actor.brain,
        digest=_digest_of(fields["title"], passages),
        by_agent=actor.is_agent,
        author=actor.user,
        device_id=actor.token.device_id if actor.token else None,
        **fields,
    )


def _digest_of(title: str, passages: list[Passage]) -> str:
    content = [title, *([p.text, p.ref, p.speaker, str(p.at), p.line] for p in passages)]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def store_version(source: Source, passages: list[Passage], previous: Source | None) -> None:
    """Save and index a drafted source in place of `previous`, and queue it for the model."""
    if previous:
        retire_source(previous)
        source.version = previous.version + 1
    source.save(force_insert=True)
    store_passages(source, passages)
    queue_windows(source, passages)


def store_passages(source: Source, passages: list[Passage], *, start: int = 0) -> None:
    for position, passage in enumerate(passages, start):
        passage.source, passage.position = source, position
    insert_rows(Passage, passages)
    index.index_passages(passages)


def retire_source(source: Source) -> None:
    """Mark a source as replaced, and take it out of the index and the backlog."""
    source.replaced_at = timezone.now()
    source.save(update_fields=["replaced_at"])
    source.model_work.all().delete()
    index.unindex_source(source)
