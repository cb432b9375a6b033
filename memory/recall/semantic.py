"""The semantic channel: nearest vectors through pgvector."""

from collections.abc import Collection

from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Cast
from pgvector import HalfVector
from pgvector.django import HalfVectorField, MaxInnerProduct

from memory.models import Embedding, Entry
from memory.recall.embedding import Embedder

_CANDIDATES = 100


def search_meaning(
    entries: QuerySet[Entry], embedder: Embedder, query: str, also: Collection[int]
) -> dict[int, float]:
    """Cosine similarities of the nearest entries, and of those in `also`."""
    vector = embedder.embed([query])[0]
    column = Cast("vector", HalfVectorField(dimensions=len(vector)))
    distances = (
        Embedding.objects.filter(model=embedder.name, dimensions=len(vector))
        .annotate(distance=MaxInnerProduct(column, HalfVector(vector)))
        .values_list("entry", "distance")
    )
    with transaction.atomic(), connection.cursor() as cursor:
        # Without this, a selective filter can discard every row that the index returns.
        cursor.execute("SET LOCAL hnsw.iterative_scan = relaxed_order")
        found = dict(distances.filter(entry__in=entries).order_by("distance")[:_CANDIDATES])
    if missing := set(also) - found.keys():
        found |= dict(distances.filter(entry__in=missing))
    return {entry: -distance for entry, distance in found.items()}
