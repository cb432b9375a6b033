"""Load the entries that the channels found, with every measure that scoring needs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from uuid import UUID

from memory.search.channels import BM25, Link, Statistics
from memory.search.corpus import Corpus
from memory.search.query import Cut, Query
from memory.search.query_vectors import QueryVectors

_NEIGHBOUR_DISTANCE = 2
# Unrelated files may share so few characters, which are then copies only under the same file name.
_SHORT_TEXT = 60


@dataclass(slots=True, eq=False)
class Candidate:
    entry_id: int
    partition_id: int
    claim_id: UUID | None
    passage_id: int | None
    source: str | None
    position: int
    author: str
    trusted: bool
    day: date
    length: int
    folder: str
    source_kind: str
    title: str
    path: str
    text_digest: str | None  # The same for copies of a file's passage.
    cosine: float | None  # None while it has no vector of the current model.
    votes: int | None  # Users who say that it helped, less those who dispute it.
    term_scores: dict[str, float]
    text: str  # Only where it may hold the whole query.
    cited_by: dict[int, bool]  # Verified claims' entries, and whether each quotes most of it.
    neighbours: dict[int, "Candidate"] = field(default_factory=dict)
    link: Link | None = None
    matches_title: bool = False  # It opens the page whose title is the query.
    is_named: bool = False  # By the whole query, or by a distinctive identifier in it.
    scores: dict[str, float] = field(default_factory=dict)
    total: float = 0.0
    cut: Cut | None = None

    def add_score(self, name: str, score: float) -> None:
        self.scores[name] = self.scores.get(name, 0.0) + score
        self.total += score


def gather_candidates(
    corpus: Corpus,
    seeds: Collection[int],
    query: Query,
    statistics: Statistics,
    *,
    vectors: QueryVectors | None = None,
    with_neighbours: bool = True,
) -> list[Candidate]:
    """Load the seed entries, the passages next to them and the claims that cite them."""
    if not seeds:
        return []
    rows = corpus.fetch(
        _statement(corpus, vectors, with_neighbours),
        seeds=list(seeds),
        needed=len(query.terms) if query.literal else None,
        **statistics.parameters(list(statistics.idfs)),
        **(vectors.parameters() if vectors else {}),
    )
    candidates = [
        Candidate(
            *row[:-5],
            term_scores=dict(zip(row[-5] or (), row[-4] or (), strict=True)),  # type: ignore[misc]
            text=row[-3] or "",
            cited_by=dict(zip(row[-2] or (), row[-1] or (), strict=True)),
        )
        for row in rows
    ]
    if with_neighbours:
        _link_neighbours(candidates)
    return candidates


def _link_neighbours(candidates: Sequence[Candidate]) -> None:
    places = {(each.source, each.position): each for each in candidates if each.source}
    for (source, position), each in places.items():
        for offset in range(-_NEIGHBOUR_DISTANCE, _NEIGHBOUR_DISTANCE + 1):
            if offset and (neighbour := places.get((source, position + offset))):
                each.neighbours[offset] = neighbour


def add_cosines(corpus: Corpus, candidates: Sequence[Candidate], vectors: QueryVectors) -> None:
    """Measure the candidates that were gathered before the query had vectors."""
    statement = f"""
        SELECT entry_id, {vectors.cosine} FROM memory_embedding AS embedding
        WHERE entry_id = ANY(%(ids)s::bigint[]) AND {vectors.same_model}
    """
    ids = [each.entry_id for each in candidates]
    cosines = dict(corpus.fetch(statement, ids=ids, **vectors.parameters()))
    for each in candidates:
        each.cosine = cosines.get(each.entry_id)


def _statement(corpus: Corpus, vectors: QueryVectors | None, with_neighbours: bool) -> str:
    cosine = "NULL"
    if vectors:
        cosine = f"""(
            SELECT {vectors.cosine} FROM memory_embedding AS embedding
            WHERE embedding.entry_id = entry.id AND {vectors.same_model}
        )"""
    # The columns are in the order of the fields of `Candidate`.
    return f"""
        WITH seed AS (
            SELECT id, source_id, position, passage_id FROM memory_entry
            WHERE id = ANY(%(seeds)s::bigint[])
        ), entry AS MATERIALIZED (
            SELECT * FROM memory_entry WHERE id = ANY(ARRAY(
                SELECT id FROM seed
                UNION ALL
                SELECT unnest(ARRAY(
                    SELECT id FROM memory_entry WHERE source_id = seed.source_id
                    AND position BETWEEN seed.position - {_NEIGHBOUR_DISTANCE}
                        AND seed.position + {_NEIGHBOUR_DISTANCE}
                )) FROM seed WHERE {with_neighbours}
                UNION ALL
                SELECT (SELECT id FROM memory_entry WHERE claim_id = citation.claim_id)
                FROM memory_citation AS citation
                WHERE passage_id = ANY(ARRAY(SELECT passage_id FROM seed))
            ))
        )
        SELECT entry.id, entry.partition_id, entry.claim_id, entry.passage_id,
            entry.source_id::text, entry.position, entry.author, entry.trusted, entry.since::date,
            entry.length, entry.folder,
            coalesce(source.kind, ''), coalesce(source.title, ''), coalesce(source.path, ''),
            CASE WHEN source.path <> '' THEN (
                SELECT md5(source.environment || text || CASE WHEN length(text) < {_SHORT_TEXT}
                    THEN regexp_replace(source.path, '.*/', '') ELSE '' END)
                FROM memory_passage WHERE id = entry.passage_id
            ) END,
            {cosine},
            CASE WHEN entry.claim_id IS NOT NULL THEN (
                SELECT sum(CASE verdict WHEN 'helped' THEN 1 ELSE -1 END) FROM memory_feedback
                WHERE claim_id = entry.claim_id AND NOT is_dismissed
            ) END,
            matched.terms, matched.scores,
            CASE WHEN matched.count >= %(needed)s::int THEN coalesce(
                nullif(entry.excerpt, ''),
                (SELECT text FROM memory_passage WHERE id = entry.passage_id)
            ) END,
            citing.entries, citing.most
        FROM entry LEFT JOIN LATERAL (
            SELECT kind, title, path, environment FROM memory_source
            WHERE id = entry.source_id OFFSET 0
        ) AS source ON true, LATERAL (
            SELECT array_agg(term) AS terms, array_agg({BM25}) AS scores, count(*) FROM (
                SELECT *, (%(idfs)s::float8[])[array_position(%(terms)s::text[], term)] AS idf
                FROM memory_posting WHERE entry_id = entry.id
                    AND (term = ANY(%(terms)s::text[])) IS TRUE  -- Not through the index by term.
            ) AS posting
        ) AS matched, LATERAL (
            SELECT array_agg(claim.id) AS entries, array_agg(
                2 * length(quote)
                >= (SELECT length(text) FROM memory_passage WHERE id = entry.passage_id)
            ) AS most
            FROM memory_citation AS citation, LATERAL (
                SELECT id FROM memory_entry WHERE claim_id = citation.claim_id AND trusted OFFSET 0
            ) AS claim
            WHERE citation.passage_id = entry.passage_id
        ) AS citing
        WHERE {corpus.contains_sql("entry")}
    """
