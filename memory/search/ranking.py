"""One search: each channel names candidates, and all are then scored alike.

Deciding what is worth saying at all.
"""

import math
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from django.utils import timezone

from memory.language.sentences import is_question
from memory.language.terms import fold
from memory.search.candidates import Candidate, load_pool
from memory.search.channels import (
    KeywordHits,
    Meaning,
    Statistics,
    Tie,
    embed_question,
    search_graph,
    search_keywords,
    search_literal,
    search_meaning,
    search_title,
    weigh_terms,
)
from memory.search.corpus import Corpus
from memory.search.query import Channel, Cut, Query, read_question
from memory.search.scoring import Scorer, apply_feedback, crowding, focus_of, weigh_folders
from memory.search.sql import prefer_indexes

# Each channel names this many candidates more than are wanted.
_SPARE_CANDIDATES = 10
_LEADERS = 3
_JUST_AHEAD = 1e-6
# The model works on the query while the database searches for its words.
_EMBEDDING = ThreadPoolExecutor(max_workers=32, thread_name_prefix="query")

# Among more entries, an unrelated one comes closer by chance: this much for each tenfold.
_RISE = 0.02
_SMALL_CORPUS = 100
_SHARE_OF_BEST = 0.5
_MOST_WORDS, _SOME_WORDS, _FEW_WORDS = 0.6, 0.3, 0.2


@dataclass(frozen=True, kw_only=True)
class Search:
    query: str
    limit: int
    threshold: float
    channels: Collection[Channel] = tuple(Channel)
    open_files: Sequence[str] = ()
    folder: str = ""  # The session's.
    needs_topic: bool = False
    shows_the_past: bool = False
    finds_same_question: bool = False
    meaning: Meaning | None = None  # The query's vectors, if an earlier search made them.


class Ranking(NamedTuple):
    question: Query
    candidates: list[Candidate]  # Best first, those that are cut included.
    beyond: int  # Full matches that were not even candidates.
    threshold: float
    statistics: Statistics = Statistics(0, 1, {}, {})
    meaning: Meaning | None = None
    focus: Sequence[str] = ()
    shows_the_past: bool = False


@prefer_indexes()
def rank(corpus: Corpus, search: Search) -> Ranking:
    today, channels = timezone.localdate(), search.channels
    question = read_question(search.query, today)
    is_asking = question.has_topic if search.needs_topic else question.terms or question.literal
    if not (corpus.partitions and is_asking):
        return Ranking(question, [], 0, search.threshold)
    depth = search.limit + _SPARE_CANDIDATES
    needs_vectors = Channel.SEMANTIC in channels and not search.meaning
    embedded = _EMBEDDING.submit(embed_question, question) if needs_vectors else None
    statistics = weigh_terms(corpus, question)

    by_words = KeywordHits([], 0)
    if Channel.EXACT in channels and not question.terms:
        by_words = KeywordHits(search_literal(corpus, question.literal, depth), 0)
    elif Channel.EXACT in channels or Channel.KEYWORD in channels:
        by_words = search_keywords(corpus, question, statistics, depth)
    titled = search_title(corpus, search.query) if Channel.EXACT in channels else []
    meaning = embedded.result() if embedded else search.meaning
    nearest = search_meaning(corpus, meaning, statistics.size, depth) if meaning else []
    tied = {}
    if Channel.GRAPH in channels:
        leaders = [*by_words.entry_ids[:_LEADERS], *nearest[:_LEADERS]]
        tied = search_graph(
            corpus, question, open_files=search.open_files, leaders=leaders, depth=depth
        )

    seeds = {*by_words.entry_ids, *titled, *nearest, *tied}
    pool = load_pool(corpus, seeds, question, statistics, meaning)
    if not search.finds_same_question:
        pool = [each for each in pool if not _only_asks_the_same(each, corpus, question)]
    for candidate in pool:
        candidate.tie = tied.get(candidate.entry_id)
        candidate.is_titled = candidate.entry_id in titled
    Scorer(corpus, question, statistics, channels, today).score(pool)
    threshold = threshold_for(search.threshold, statistics.size)
    cut_irrelevant(pool, question, channels, threshold)
    for candidate, loss in crowding(pool).items():
        candidate.scores["crowding"] = loss
        candidate.total += loss
    _put_claims_before_their_passages(pool)
    weigh_folders(pool, question, focus := focus_of(question, search.folder))
    apply_feedback(pool)
    pool.sort(key=lambda each: (each.total, each.entry_id), reverse=True)

    seen = sum(len(each.term_scores) >= len(question.terms) for each in pool)
    beyond = max(by_words.complete - seen, 0) if Channel.KEYWORD in channels else 0
    return Ranking(
        question, pool, beyond, threshold, statistics, meaning, focus, search.shows_the_past
    )


def _only_asks_the_same(candidate: Candidate, corpus: Corpus, question: Query) -> bool:
    """An agent often passes on its user's question, which has been captured by then."""
    return (
        bool(candidate.text)
        and corpus.partitions[candidate.partition_id].in_session
        and fold(candidate.text) == question.literal
        and is_question(candidate.text)
    )


def _put_claims_before_their_passages(pool: Sequence[Candidate]) -> None:
    claims = {each.entry_id: each for each in pool if each.claim_id}
    for passage in (each for each in pool if not each.is_titled):
        for entry_id, quotes_most in passage.cited_by.items():
            claim = claims.get(entry_id)
            # A claim from another part of a long passage may have nothing to do with the query.
            if claim and not passage.cut and (quotes_most or claim.cut is not Cut.UNRELATED):
                lift = max(passage.total + _JUST_AHEAD - claim.total, 0.0)
                claim.scores["evidence"] = claim.scores.get("evidence", 0.0) + lift
                claim.total, claim.cut = claim.total + lift, None


def threshold_for(threshold: float, size: int) -> float:
    return threshold + _RISE * math.log10(max(size / _SMALL_CORPUS, 1))


def cut_irrelevant(
    pool: Sequence[Candidate], question: Query, channels: Collection[Channel], threshold: float
) -> None:
    terms = len(question.terms) if Channel.KEYWORD in channels else 0
    shares = {each: len(each.term_scores) / terms if terms else 0.0 for each in pool}
    related = {each for each in pool if _stands_alone(each, shares[each], threshold)}
    is_on_topic = bool(related) or set(channels) == {Channel.GRAPH}
    for each in pool:
        if each not in related and not _is_vouched_for(
            each, shares[each], related, threshold, is_on_topic=is_on_topic
        ):
            each.cut = Cut.UNRELATED

    def without_exact(each: Candidate) -> float:
        return each.total - each.scores["exact"]

    least = _SHARE_OF_BEST * max((without_exact(e) for e in pool if not e.cut), default=0.0)
    for each in pool:
        # A match of most of the words, or one that is exact or tied, stands whatever else matched.
        is_safe = each.scores["exact"] or each.tie or shares[each] > _MOST_WORDS
        if (
            not (each.cut or is_safe or _replies_to(related, each))
            and least > 0
            and without_exact(each) < least
        ):
            each.cut = Cut.OUTCLASSED


def _stands_alone(candidate: Candidate, words: float, threshold: float) -> bool:
    if candidate.is_named or candidate.tie is Tie.NAMED_FILE or words > _MOST_WORDS:
        return True
    is_exact = bool(candidate.scores["exact"])
    if candidate.cosine is None:
        return is_exact or words >= _FEW_WORDS or (words > 0 and len(candidate.term_scores) > 1)
    return candidate.cosine > (threshold / 2 if is_exact else threshold)


def _is_vouched_for(
    candidate: Candidate,
    words: float,
    related: set[Candidate],
    threshold: float,
    *,
    is_on_topic: bool,
) -> bool:
    """Half as related is enough for what a neighbour, a tie or some shared words speak for."""
    if _replies_to(related, candidate):
        return True
    if candidate.cosine is None:
        return is_on_topic and candidate.tie is not None
    if candidate.cosine <= threshold / 2:
        return False
    if candidate.tie in (Tie.NAMED_SUBJECT, Tie.OPEN_FILE):
        return True
    has_support = candidate.tie is not None or words > _SOME_WORDS
    return (is_on_topic and has_support) or not related.isdisjoint(candidate.neighbours.values())


def _replies_to(related: set[Candidate], candidate: Candidate) -> bool:
    before = candidate.neighbours.get(-1)
    return before is not None and before in related and before.author != candidate.author
