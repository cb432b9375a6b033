"""The search channels, each of which returns the ids of candidate entries.

Keyword is BM25 over the postings. Exact matches identifiers, the query as a string and page
titles. Semantic finds the nearest vectors. Graph finds the claims linked to files and subjects.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from django.db.models import Q

from memory.language.terms import EXACT, definitions_wanted, fold
from memory.models.pages import slug_of
from memory.search import index
from memory.search.corpus import Corpus
from memory.search.query import Query
from memory.search.query_vectors import QueryVectors

_MOST_TERMS = 32
# The rarest terms find the candidates. Commoner ones only add to those candidates' scores.
_POSTINGS_READ = 12_000

# What `posting` adds to its entry's score, with k1 = 1.2 and b = 0.6.
BM25 = """
    idf * posting.frequency * 2.2::float8
    / (posting.frequency + 1.2::float8 * (0.4::float8 + posting.length * %(b_per_term)s::float8))
"""

_COUNT = """
    SELECT term, sum(entries), sum(occurrences)::bigint,
        sum(entries) FILTER (WHERE partition_id = ANY(%(of_claims)s::bigint[]))
    FROM memory_termcount
    WHERE term = ANY(%(terms)s::text[]) AND partition_id = ANY(%(partitions)s::bigint[])
    GROUP BY term HAVING sum(entries) > 0
"""

# No index holds punctuation or stop words, so this many of the newest entries are read instead.
_ENTRIES_SCANNED = 20_000
_LONGEST_TITLE = 300
# A quantity, a short flag, "and/or" or a brief name such as GitHub may turn up in any text.
_COMMONPLACE = re.compile(r"\d+(?:[.:]\d+)?[a-z]{0,4}|-[a-z]{1,2}|[a-z]{1,3}/[a-z]{1,3}|[a-z]{1,6}")

# Comparing with this many vectors is as quick as asking the index, and misses nothing.
_ALWAYS_SCANNED = 2000
# The index holds every Brain's vectors, and is slow to find those of a small share.
_LEAST_INDEXED_SHARE = 0.05
_INSTALLATION_SIZE = "SELECT reltuples FROM pg_class WHERE oid = 'memory_embedding'::regclass"

_LONGEST_SUBJECT = 3


@dataclass(frozen=True)
class Statistics:
    """BM25's figures. They count only the caller's partitions, so hidden text changes no score."""

    size: int
    mean_length: float
    counts: dict[str, int]  # The terms to score, rarest first.
    idfs: dict[str, float]
    # For finding claims alone. A term that is common among passages may be cheap to look up here.
    of_claims: "Statistics | None" = None

    def parameters(self, terms: list[str]) -> dict[str, Any]:
        idfs = [self.idfs[term] for term in terms]
        return {"terms": terms, "idfs": idfs, "b_per_term": 0.6 / self.mean_length}


class KeywordHits(NamedTuple):
    entry_ids: list[int]
    complete: int  # How many entries hold every term, beyond the candidates too.


def term_statistics(corpus: Corpus, query: Query) -> Statistics:
    """Choose the query's terms to score, and compute their inverse document frequencies."""
    extra = [query.spelled_name, *definitions_wanted(query.leading_terms)]
    rows = corpus.fetch(_COUNT, terms=["", *extra, *query.terms], of_claims=corpus.claim_partitions)
    counts = {term: entries for term, entries, _, _ in rows if term}
    in_claims = {term: claims for term, _, _, claims in rows if term and claims}
    size, length = next(((entries, total) for term, entries, total, _ in rows if not term), (0, 1))

    def weigh(chosen: dict[str, int], of_claims: Statistics | None = None) -> Statistics:
        idfs = {t: math.log(1 + (size - counts[t] + 0.5) / (counts[t] + 0.5)) for t in chosen}
        return Statistics(size, length / (size or 1), chosen, idfs, of_claims)

    of_claims = weigh(_choose_terms(in_claims, query.leading_terms | query.error_terms))
    return weigh(_choose_terms(counts, query.leading_terms), of_claims)


def _choose_terms(counts: dict[str, int], preferred: frozenset[str]) -> dict[str, int]:
    """Keep the rarest terms, with most of the room for the preferred ones."""

    def rarest(terms: Iterable[str]) -> list[str]:
        return sorted(terms, key=lambda term: (counts[term], term))

    leading = rarest(counts.keys() & preferred)[: _MOST_TERMS * 3 // 4]
    chosen = list(dict.fromkeys([*leading, *rarest(counts)]))[:_MOST_TERMS]
    return {term: counts[term] for term in rarest(chosen)}


def search_keywords(
    corpus: Corpus, query: Query, statistics: Statistics, depth: int, postings: int = _POSTINGS_READ
) -> KeywordHits:
    if corpus.only_claims and statistics.of_claims:
        statistics = statistics.of_claims
    terms = _within_budget(statistics.counts, postings)
    if not terms:
        return KeywordHits([], 0)
    is_included = corpus.filter_sql("scored.entry_id")
    # OFFSET keeps the planner to one index range for each term, and to looking up only the best.
    statement = f"""
        WITH scored AS (
            SELECT posting.entry_id, sum({BM25}) AS score, count(*) AS matched
            FROM unnest(%(terms)s::text[], %(idfs)s::float8[]) AS asked (term, idf), LATERAL (
                SELECT entry_id, frequency, length FROM memory_posting AS posting
                WHERE term = asked.term AND {corpus.partitions_sql("posting")} OFFSET 0
            ) AS posting
            GROUP BY posting.entry_id
        )
        SELECT
            ARRAY(
                SELECT entry_id
                FROM (SELECT * FROM scored ORDER BY score DESC, entry_id DESC OFFSET 0) AS scored
                WHERE {is_included} LIMIT %(depth)s
            ),
            (SELECT count(*) FROM scored WHERE matched >= %(all)s AND {is_included})
    """
    parameters = statistics.parameters(terms)
    [row] = corpus.fetch(statement, depth=depth, all=len(query.terms), **parameters)
    return KeywordHits(*row)


def _within_budget(counts: dict[str, int], budget: int) -> list[str]:
    """Return the rarest terms, as many as keep their postings within the budget."""
    terms: list[str] = []
    postings = 0
    for term, count in counts.items():
        postings += count
        if terms and postings > budget:
            break
        terms.append(term)
    return terms


def search_literal(corpus: Corpus, literal: str, depth: int) -> list[int]:
    """Find a query that has no terms, such as `=>` or a lone quotation mark."""
    newest = corpus.entries().order_by("-pk")[:_ENTRIES_SCANNED]
    holds_it = Q(excerpt__icontains=literal) | Q(excerpt="", passage__text__icontains=literal)
    found = corpus.entries().filter(holds_it, pk__in=newest.values("pk"))
    return list(found.order_by("-pk").values_list("pk", flat=True)[:depth])


def search_title(corpus: Corpus, query: str) -> list[int]:
    """Return the first entry of each page that has the query as its title or address."""
    if len(query) > _LONGEST_TITLE or corpus.only_claims:
        return []
    statement = f"""
        SELECT opening.id FROM memory_page AS page, LATERAL (
            SELECT id FROM memory_entry AS entry
            WHERE source_id = page.source_id AND {corpus.contains_sql("entry")}
            ORDER BY position LIMIT 1
        ) AS opening
        WHERE page.slug = %(slug)s AND page.deleted_at IS NULL AND page.brain_id = ANY(ARRAY(
            SELECT brain_id FROM memory_indexpartition WHERE id = ANY(%(searched)s::bigint[])
        ))
    """
    return [entry for (entry,) in corpus.fetch(statement, slug=slug_of(query))]


def is_distinctive(term: str) -> bool:
    """Return whether an identifier is unlikely to turn up in an unrelated text."""
    return not _COMMONPLACE.fullmatch(term.removeprefix(EXACT))


def identifier_shares(statistics: Statistics) -> dict[str, float]:
    """Return the query's identifiers, with shares that add up to one. Rare ones count more."""
    idfs = {term: idf for term, idf in statistics.idfs.items() if term.startswith(EXACT)}
    return {term: idf / sum(idfs.values()) for term, idf in idfs.items()}


def holds_literal(text: str, literal: str) -> bool:
    """Return whether the text contains the literal as whole words.

    `PAY-482` is not in `PAY-4821`, but a word may touch one of a script without spaces.
    """
    if not (text and literal):
        return False
    start = r"(?<!\w)" if literal[:1].isalnum() else ""
    end = r"(?!\w)" if literal[-1:].isalnum() else ""
    return bool(re.search(start + re.escape(literal) + end, fold(text), re.ASCII))


def search_semantic(corpus: Corpus, vectors: QueryVectors, size: int, depth: int) -> list[int]:
    # Each of these additions hides a term from its index, which leaves the planner one choice.
    in_filter, in_order = (" IS TRUE", "") if _suits_index(corpus, size) else ("", " + 0")
    statement = " UNION ALL ".join(
        f"""(
            SELECT entry_id FROM memory_embedding AS embedding
            WHERE {vectors.same_model} AND ({corpus.contains_in_bulk_sql("embedding")}){in_filter}
            ORDER BY {distance}{in_order} LIMIT {depth:d}
        )"""
        for distance in vectors.distances
    )
    return [entry for (entry,) in corpus.fetch(statement, **vectors.parameters())]


def _suits_index(corpus: Corpus, size: int) -> bool:
    """Return whether the HNSW index is quicker than comparing every vector of the corpus."""
    if size <= _ALWAYS_SCANNED or corpus.only:
        return False
    return bool(size >= _LEAST_INDEXED_SHARE * corpus.fetch(_INSTALLATION_SIZE)[0][0])


class Link(Enum):
    """How a claim is linked to the query, with its score."""

    NAMED_FILE = 1.0
    NAMED_SUBJECT = 0.6
    OPEN_FILE = 0.5
    SHARED = 0.3  # A file or subject in common with a claim that another channel put first.


def search_graph(
    corpus: Corpus,
    query: Query,
    *,
    open_files: Sequence[str],
    leaders: Sequence[int],
    depth: int,
) -> dict[int, Link]:
    """Find the claims linked to what the query names, to the open files, or to the leaders."""
    if not corpus.claim_partitions:
        return {}
    statement = f"""
        WITH shared AS (
            SELECT link_key FROM memory_entry, unnest(link_keys) AS link_key
            WHERE id = ANY(%(leaders)s::bigint[]) AND link_key ^@ ANY(%(kinds)s::text[])
        )
        SELECT id, CASE
            WHEN link_keys && %(named)s::text[] THEN 0
            WHEN link_keys && %(subjects)s::text[] THEN 1
            WHEN link_keys && %(open)s::text[] THEN 2
            ELSE 3
        END AS kind
        FROM (
            SELECT id, partition_id, link_keys, since FROM memory_entry
            WHERE link_keys IS NOT NULL AND link_keys && (
                %(named)s::text[] || %(subjects)s::text[] || %(open)s::text[] || ARRAY(TABLE shared)
            )
            OFFSET 0
        ) AS entry
        WHERE {corpus.contains_sql("entry")}
        ORDER BY kind, since DESC LIMIT %(depth)s
    """
    rows = corpus.fetch(
        statement,
        named=index.file_keys(query.paths),
        subjects=_subject_keys(query.words),
        open=index.file_keys(open_files),
        leaders=list(leaders),
        kinds=[index.FILE, index.SUBJECT],
        depth=depth,
    )
    links = {entry: list(Link)[kind] for entry, kind in rows}
    return {pk: link for pk, link in links.items() if link != Link.SHARED or pk not in leaders}


def _subject_keys(words: list[str]) -> list[str]:
    return [
        index.subject_key(" ".join(words[start : start + size]))
        for size in range(1, _LONGEST_SUBJECT + 1)
        for start in range(len(words) - size + 1)
    ]
