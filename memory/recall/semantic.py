"""The semantic channel: nearest vectors through pgvector."""

from dataclasses import dataclass
from typing import Any

from memory.embeddings import embedding
from memory.recall.corpus import Corpus
from memory.recall.question import Question

# Comparing with this many vectors is as quick as asking the index, and misses nothing.
_ALWAYS_SCANNED = 2000
# The index holds every Brain's vectors, and is slow to find those of a small share.
_LEAST_INDEXED_SHARE = 0.05
_INSTALLATION_SIZE = "SELECT reltuples FROM pg_class WHERE oid = 'memory_embedding'::regclass"


@dataclass(frozen=True)
class Meaning:
    """A question's vectors, in pgvector's notation."""

    model: str
    dimensions: int
    vectors: list[str]

    def parameters(self) -> dict[str, Any]:
        numbered = {f"vector{number}": vector for number, vector in enumerate(self.vectors)}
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
            for number in range(len(self.vectors))
        ]


def embed_question(question: Question) -> Meaning | None:
    embedder = embedding.current()
    if embedder is None or not question.pieces:
        return None
    try:
        vectors = embedder.embed_queries(question.pieces)
    except embedding.Unavailable:
        return None
    if not (vectors := vectors[vectors.any(axis=1)]).size:
        return None
    template = "[" + ",".join(["%.5f"] * vectors.shape[1]) + "]"
    return Meaning(embedder.name, vectors.shape[1], [template % (*v,) for v in vectors.tolist()])


def search_meaning(corpus: Corpus, meaning: Meaning, size: int, depth: int) -> list[int]:
    # Each of these additions hides a term from its index, which leaves the planner one choice.
    in_filter, in_order = (" IS TRUE", "") if _suits_index(corpus, size) else ("", " + 0")
    statement = " UNION ALL ".join(
        f"""(
            SELECT entry_id FROM memory_embedding AS embedding
            WHERE {meaning.same_model} AND ({corpus.holds_in_bulk("embedding")}){in_filter}
            ORDER BY {distance}{in_order} LIMIT {depth:d}
        )"""
        for distance in meaning.distances
    )
    return [entry for (entry,) in corpus.fetch(statement, **meaning.parameters())]


def _suits_index(corpus: Corpus, size: int) -> bool:
    if size <= _ALWAYS_SCANNED or corpus.only:
        return False
    return bool(size >= _LEAST_INDEXED_SHARE * corpus.fetch(_INSTALLATION_SIZE)[0][0])
