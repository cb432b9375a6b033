"""Keeping the search index in step. Keywords are written at once, and vectors by a job."""

import math
import threading
from collections import Counter
from collections.abc import Sequence

from django.core.cache import cache
from django.db import connection, transaction
from django_q.tasks import async_task

from memory.models import Claim, Embedding, Entry, Origin, Passage, Posting, Source
from memory.recall import embedding
from memory.recall.terms import terms_of

_EMBEDDING_BATCH = 64
_EMBEDDING_REQUESTED = "embedding-requested"
_RECALLED = (Claim.Status.ACTIVE, Claim.Status.UNVERIFIED)


def index_passages(source: Source, passages: Sequence[Passage]) -> None:
    is_session = source.kind == Source.Kind.SESSION
    _add(
        [
            Entry(
                brain_id=source.brain_id,
                passage=passage,
                repository_id=source.repository_id,
                environment=source.environment,
                private_to_id=source.author_id if is_session else None,
                in_session=is_session,
                since=passage.at or source.created_at,
            )
            for passage in passages
            if passage.origin != Origin.OUTSIDE and passage.kind != Passage.Kind.READ
        ]
    )


def unindex_source(source: Source) -> None:
    Entry.objects.filter(passage__source=source).delete()


def index_claim(claim: Claim) -> None:
    Entry.objects.filter(claim=claim).delete()
    if claim.status in _RECALLED:
        entry = Entry(
            brain_id=claim.brain_id,
            claim=claim,
            repository_id=claim.repository_id,
            environment=claim.environment,
            private_to_id=None if claim.trusted_at else claim.author_id,
            since=claim.valid_from,
        )
        _add([entry])


def _searchable_text(entry: Entry) -> str:
    if entry.claim:
        return entry.claim.text
    assert entry.passage is not None
    passage = entry.passage
    if passage.kind == Passage.Kind.TEXT:
        return f"{passage.source.title}\n{passage.text}"
    return f"{passage.speaker}: {passage.text}" if passage.speaker else passage.text


def _add(entries: Sequence[Entry]) -> None:
    if not entries:
        return
    counts = [Counter(terms_of(_searchable_text(entry))) for entry in entries]
    for entry, terms in zip(entries, counts, strict=True):
        entry.length = terms.total()
    Entry.objects.bulk_create(entries, batch_size=1000)
    statement = f"COPY {Posting._meta.db_table} (entry_id, brain_id, term, frequency) FROM STDIN"
    with connection.cursor() as cursor, cursor.copy(statement) as rows:
        for entry, terms in zip(entries, counts, strict=True):
            for term, frequency in terms.items():
                rows.write_row((entry.pk, entry.brain_id, term, min(frequency, 1000)))
    transaction.on_commit(request_embedding, robust=True)


def request_embedding() -> None:
    """Queue the embedding job, unless one is waiting: a bulk import must not flood the queue.

    The work is marked on the entries themselves, so the sweep recovers a request that is lost.
    """
    if embedding.is_enabled() and cache.add(_EMBEDDING_REQUESTED, True, timeout=60):
        async_task("memory.tasks.embed_entries")


def take_embedding_request() -> None:
    cache.delete(_EMBEDDING_REQUESTED)


def embed_once_model_is_ready() -> None:
    """Start loading the model, then catch up on what was stored without it."""

    def catch_up() -> None:
        try:
            if embedding.current(wait=None) and count_embedding_batches():
                request_embedding()
        finally:
            connection.close()

    threading.Thread(target=catch_up, daemon=True).start()


def count_embedding_batches() -> int:
    return math.ceil(Entry.objects.filter(embedded=False).count() / _EMBEDDING_BATCH)


@transaction.atomic
def embed_next_batch(embedder: embedding.Embedder) -> int:
    """Embed some waiting entries and say how many. Competing workers take different ones."""
    entries = list(
        Entry.objects.filter(embedded=False)
        .select_related("claim", "passage__source")
        .select_for_update(skip_locked=True, of=["self"])
        .order_by("-pk")[:_EMBEDDING_BATCH]
    )
    if entries:
        vectors = embedder.embed([_searchable_text(entry) for entry in entries])
        Embedding.objects.filter(entry__in=entries).delete()
        Embedding.objects.bulk_create(
            Embedding(entry=entry, model=embedder.name, dimensions=len(vector), vector=vector)
            for entry, vector in zip(entries, vectors, strict=True)
        )
        Entry.objects.filter(pk__in=[entry.pk for entry in entries]).update(embedded=True)
    return len(entries)
