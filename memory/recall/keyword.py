"""The keyword channel: BM25 over the postings table."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from memory.language.definitions import definitions_wanted
from memory.recall.corpus import Corpus
from memory.recall.question import Question

_MOST_TERMS = 32
# The rarest terms find the candidates. Commoner ones only add to those candidates' scores.
_POSTINGS_READ = 12_000

# What `posting` adds to its entry's score, with k1 = 1.2 and b = 0.6.
BM25 = """
    asked.idf * posting.frequency * 2.2::float8
    / (posting.frequency + 1.2::float8 * (0.4::float8 + posting.length * %(b_per_term)s::float8))
"""
ASKED = "unnest(%(terms)s::text[], %(idfs)s::float8[]) AS asked (term, idf)"

_COUNT = """
    SELECT term, sum(entries), sum(occurrences)::bigint FROM memory_tally
    WHERE term = ANY(%(terms)s::text[]) AND shelf_id = ANY(%(shelves)s::bigint[])
    GROUP BY term HAVING sum(entries) > 0
"""


@dataclass(frozen=True)
class Statistics:
    """They come from the caller's own shelves, so hidden text changes no score."""

    size: int
    mean_length: float
    counts: dict[str, int]  # The terms to score, rarest first.
    idfs: dict[str, float]

    def parameters(self, terms: list[str]) -> dict[str, Any]:
        idfs = [self.idfs[term] for term in terms]
        return {"terms": terms, "idfs": idfs, "b_per_term": 0.6 / self.mean_length}


class KeywordHits(NamedTuple):
    entry_ids: list[int]
    complete: int  # How many entries hold every term, beyond the candidates too.


def weigh_terms(corpus: Corpus, question: Question) -> Statistics:
    extra = [question.spelled_name, *definitions_wanted(question.leading_terms)]
    rows = corpus.fetch(_COUNT, terms=["", *extra, *question.terms])
    counts = {term: entries for term, entries, _ in rows if term}
    size, length = next(((entries, total) for term, entries, total in rows if not term), (0, 1))

    def rarest(terms: Any) -> list[str]:
        return sorted(terms, key=lambda term: (counts[term], term))

    leading = rarest(counts.keys() & question.leading_terms)[: _MOST_TERMS * 3 // 4]
    chosen = rarest(list(dict.fromkeys([*leading, *rarest(counts)]))[:_MOST_TERMS])
    return Statistics(
        size=size,
        mean_length=length / (size or 1),
        counts={term: counts[term] for term in chosen},
        idfs={t: math.log(1 + (size - counts[t] + 0.5) / (counts[t] + 0.5)) for t in chosen},
    )


def search_keywords(
    corpus: Corpus, question: Question, statistics: Statistics, depth: int
) -> KeywordHits:
    terms = _within_budget(statistics.counts)
    if not terms:
        return KeywordHits([], 0)
    is_admitted = corpus.admits("scored.entry_id")
    # OFFSET keeps the planner to one index range for each term, and to looking up only the best.
    statement = f"""
        WITH scored AS (
            SELECT posting.entry_id, sum({BM25}) AS score, count(*) AS matched
            FROM {ASKED}, LATERAL (
                SELECT entry_id, frequency, length FROM memory_posting AS posting
                WHERE term = asked.term AND {corpus.on_shelves("posting")} OFFSET 0
            ) AS posting
            GROUP BY posting.entry_id
        )
        SELECT
            ARRAY(
                SELECT entry_id
                FROM (SELECT * FROM scored ORDER BY score DESC, entry_id DESC OFFSET 0) AS scored
                WHERE {is_admitted} LIMIT %(depth)s
            ),
            (SELECT count(*) FROM scored WHERE matched >= %(all)s AND {is_admitted})
    """
    parameters = statistics.parameters(terms)
    return KeywordHits(
        *corpus.fetch(statement, depth=depth, all=len(question.terms), **parameters)[0]
    )


def _within_budget(counts: dict[str, int]) -> list[str]:
    terms: list[str] = []
    postings = 0
    for term, count in counts.items():
        postings += count
        if terms and postings > _POSTINGS_READ:
            break
        terms.append(term)
    return terms
