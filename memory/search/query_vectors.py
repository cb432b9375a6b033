"""Embed a query, so that no transaction has to wait for an endpoint.

A search takes a function that returns the vectors. Make it before the transaction opens: an
endpoint is asked at once, while a local model may work during the search.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from memory.embeddings import embedding
from memory.search.query import Query

_EMBEDDING = ThreadPoolExecutor(max_workers=32, thread_name_prefix="query")


@dataclass(frozen=True)
class QueryVectors:
    """A query's vectors, in pgvector's notation."""

    model: str
    dimensions: int
    literals: list[str]

    def parameters(self) -> dict[str, Any]:
        numbered = {f"vector{number}": vector for number, vector in enumerate(self.literals)}
        return {"model": self.model, **numbered}

    @property
    def same_model(self) -> str:
        return f"embedding.model = %(model)s AND embedding.dimensions = {self.dimensions}"

    @property
    def distances(self) -> list[str]:
        """SQL for each vector's distance from `embedding`: the cosine, negated."""
        kind = f"halfvec({self.dimensions})"
        return [
            f"(embedding.vector::{kind} <#> %(vector{number})s::{kind})"
            for number in range(len(self.literals))
        ]

    @property
    def cosine(self) -> str:
        """SQL for the cosine between `embedding` and the nearest of the vectors."""
        return f"-least({', '.join(self.distances)})"


GetVectors = Callable[[], QueryVectors | None]


def embed_meanwhile(query: Query) -> GetVectors:
    """Have the model work on the query while the database searches for its words."""
    return _embed_by(query, lambda work: _EMBEDDING.submit(work).result)


def embed_if_needed(query: Query) -> GetVectors:
    """Leave the work until the vectors are wanted, which may be never."""
    return _embed_by(query, cache)


def _embed_by(query: Query, put_off: Callable[[GetVectors], GetVectors]) -> GetVectors:
    """Ask an endpoint at once, and leave the work of a local model to `put_off`."""
    embedder = embedding.current()
    if embedder and not embedder.is_remote:
        return put_off(partial(_embed, embedder, query))
    vectors = _embed(embedder, query) if embedder else None
    return lambda: vectors


def _embed(embedder: embedding.Embedder, query: Query) -> QueryVectors | None:
    """Return the query's vectors, or None if the model gives none."""
    if not query.texts_to_embed:
        return None
    try:
        vectors = embedder.embed_queries(query.texts_to_embed)
    except embedding.Unavailable:
        return None
    if not (vectors := vectors[vectors.any(axis=1)]).size:
        return None
    template = "[" + ",".join(["%.5f"] * vectors.shape[1]) + "]"
    literals = [template % tuple(vector) for vector in vectors.tolist()]
    return QueryVectors(embedder.name, vectors.shape[1], literals)
