"""Adding vectors to index entries, in the background."""

import math
import threading

from django.core.cache import cache
from django.db import connection, transaction
from django_q.tasks import async_task

from memory.models import Embedding, Entry
from memory.recall import embedding

_EMBEDDING_BATCH = 64
_EMBEDDING_REQUESTED = "embedding-requested"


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
        .select_related("passage__source")
        .select_for_update(skip_locked=True, of=["self"])
        .order_by("-pk")[:_EMBEDDING_BATCH]
    )
    if entries:
        vectors = embedder.embed([entry.searchable_text for entry in entries])
        Embedding.objects.filter(entry__in=entries).delete()
        Embedding.objects.bulk_create(
            Embedding(
                entry=entry,
                shelf_id=entry.shelf_id,
                model=embedder.name,
                dimensions=len(vector),
                vector=vector,
            )
            for entry, vector in zip(entries, vectors, strict=True)
        )
        Entry.objects.filter(pk__in=[entry.pk for entry in entries]).update(embedded=True)
    return len(entries)
