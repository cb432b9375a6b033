"""Changing the model. All vectors belong to one generation, so those of two models never meet."""

from django.conf import settings
from django.db import connection, transaction

from brains.locks import hold_until_commit
from memory.embeddings.embedding import PROBE, Embedder, Unavailable
from memory.models import Embedding, Generation

_MOST_INDEXED_DIMENSIONS = 4000  # The limit of HNSW. Longer vectors are searched by a scan.
# One model's vectors differ a little between processors, and between calls to an endpoint.
_SAME_WEIGHTS = 0.97


def generation_for(embedder: Embedder) -> Generation:
    """The embedder's generation. If the stored vectors are another model's, that is a new one."""
    probe: list[float] = embedder.embed_passages([PROBE])[0].tolist()
    if not any(probe):
        raise Unavailable("The embedding model gives empty vectors.")
    with transaction.atomic():
        hold_until_commit("generation")
        stored = Generation.objects.first()
        if stored and stored.model == embedder.name:
            # An endpoint can be given other weights under the same name.
            if _is_alike(stored.probe, probe):
                if stored.checked_at < settings.STARTED_AT:
                    stored.save(update_fields=["checked_at"])
                return stored
        elif stored and stored.started_at > settings.STARTED_AT:
            # Or else machines that disagree would discard each other's vectors without end.
            raise Unavailable(
                "Since this worker started, another has changed the embedding model. "
                "Give every machine the same settings, and restart."
            )
        return _begin(embedder.name, probe)


@transaction.atomic
def begin_again() -> None:
    hold_until_commit("generation")
    if stored := Generation.objects.first():
        _begin(stored.model, stored.probe)


def keep_until_commit(generation: Generation) -> bool:
    """Hold off a change of model, and say whether the generation is still the current one."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT FROM {Generation._meta.db_table} WHERE id = %s FOR KEY SHARE", [generation.pk]
        )
        return bool(cursor.rowcount)


def _is_alike(one: list[float], other: list[float]) -> bool:
    if len(one) != len(other):
        return False
    return sum(a * b for a, b in zip(one, other, strict=True)) >= _SAME_WEIGHTS


def _begin(model: str, probe: list[float]) -> Generation:
    """No entry is touched: each now has an older generation, which is what marks it as waiting."""
    table, size = Embedding._meta.db_table, len(probe)
    Generation.objects.all().delete()
    with connection.cursor() as cursor:
        # Recalls queue behind this lock, so it must not wait for a backup or a long erasure.
        cursor.execute("SET LOCAL lock_timeout = '200ms'")
        # Deleted vectors would stay in the HNSW graph, and mislead searches, until a slow vacuum.
        cursor.execute(f"TRUNCATE {table}")
        if size <= _MOST_INDEXED_DIMENSIONS:
            # The table is empty, so this takes no time.
            cursor.execute(
                f"CREATE INDEX IF NOT EXISTS embedding_nearest_{size} ON {table} "
                f"USING hnsw ((vector::halfvec({size})) halfvec_ip_ops) WHERE dimensions = {size}"
            )
        cursor.execute("SET LOCAL lock_timeout TO DEFAULT")
    return Generation.objects.create(model=model, probe=probe)
