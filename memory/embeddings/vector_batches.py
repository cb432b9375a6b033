"""Giving one batch of entries its vectors."""

import struct
from typing import NamedTuple

from django.db import connection, transaction

from memory.embeddings.embedding import Embedder, Unavailable, Vectors
from memory.embeddings.generations import keep_until_commit
from memory.models import Embedding, Entry, Generation

# Advisory locks keep workers apart, end with a killed worker, and hold up no erasure. The inner
# LIMIT keeps PostgreSQL from locking rows before it has ordered them.
_CLAIM = f"""
    SELECT id FROM (
        SELECT id FROM {Entry._meta.db_table} WHERE generation < %s
        ORDER BY generation, id DESC LIMIT 4096
    ) waiting
    WHERE pg_try_advisory_xact_lock(hashtextextended('embed:' || id, 0)) LIMIT %s
"""
_COPY = "COPY memory_embedding (entry_id, shelf_id, model, dimensions, vector) FROM STDIN BINARY"


class Batch(NamedTuple):
    claimed: int
    finished: int


@transaction.atomic
def embed_batch(embedder: Embedder, generation: Generation, size: int) -> Batch:
    """New entries come first, newest first, so that none waits behind an import or a change."""
    with connection.cursor() as cursor:
        cursor.execute(_CLAIM, [generation.pk, size])
        ids = [row[0] for row in cursor.fetchall()]
    entries = list(Entry.objects.filter(pk__in=ids).select_related("passage__source"))
    if not entries:
        return Batch(len(ids), 0)
    vectors = embedder.embed_passages([entry.searchable_text for entry in entries])
    if vectors.shape[1] != generation.dimensions:
        raise Unavailable("The size of the embedding model's vectors has changed.")
    by_entry = {entry.pk: vector for entry, vector in zip(entries, vectors, strict=True)}
    return Batch(len(ids), _store(generation, by_entry))


def _store(generation: Generation, vectors: dict[int, Vectors]) -> int:
    """The only writer of vectors. It passes over entries that have gone, or are being changed."""
    if not keep_until_commit(generation):
        return 0
    waiting = Entry.objects.filter(pk__in=vectors).exclude(generation=generation.pk)
    shelves = dict(
        waiting.select_for_update(skip_locked=True, no_key=True).values_list("pk", "shelf")
    )
    ids = list(shelves)
    Embedding.objects.filter(entry__in=ids).delete()
    with connection.cursor() as cursor:
        # What a crash loses is simply embedded again.
        cursor.execute("SET LOCAL synchronous_commit = off")
        with cursor.copy(_COPY) as rows:
            rows.set_types(["int8", "int8", "text", "int2", "bytea"])
            for entry_id, shelf_id in shelves.items():
                if (vector := vectors[entry_id]).any():
                    described = (entry_id, shelf_id, generation.model, len(vector))
                    rows.write_row((*described, _as_halfvec(vector)))
    return Entry.objects.filter(pk__in=ids).update(generation=generation.pk)


def _as_halfvec(vector: Vectors) -> bytes:
    return struct.pack(">HH", len(vector), 0) + vector.astype(">f2").tobytes()
