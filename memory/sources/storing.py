"""Writing a source and its passages, as a first or a further version."""

import hashlib
import json
from typing import Any

from django.utils import timezone

from brains.actors import Actor
from memory.llm.backlog import queue_windows
from memory.models import Origin, Passage, Source
from memory.recall import indexing


def draft_source(actor: Actor, passages: list[Passage], **fields: Any) -> Source:
    """An unsaved source. Whether a person or an agent brings it decides how far it is trusted."""
    for passage in passages:
        passage.origin = Origin.AGENT if actor.is_agent else Origin.DOCUMENT
    return Source(
        brain=actor.brain,
        digest=digest_of(fields["title"], passages),
        by_agent=actor.is_agent,
        author=actor.user,
        device_id=actor.token.device_id if actor.token else None,
        **fields,
    )


def digest_of(title: str, passages: list[Passage]) -> str:
    content = [title, *([p.text, p.ref, p.speaker, str(p.at), p.line] for p in passages)]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def store_version(source: Source, passages: list[Passage], previous: Source | None) -> None:
    if previous:
        retire(previous)
        source.version = previous.version + 1
    source.save(force_insert=True)
    store_passages(source, passages)
    queue_windows(source, passages)


def store_passages(source: Source, passages: list[Passage], *, start: int = 0) -> None:
    for position, passage in enumerate(passages, start):
        passage.source, passage.position = source, position
    Passage.objects.bulk_create(passages, batch_size=1000)
    indexing.index_passages(passages)


def retire(source: Source) -> None:
    source.replaced_at = timezone.now()
    source.save(update_fields=["replaced_at"])
    source.model_work.all().delete()
    indexing.unindex_source(source)
