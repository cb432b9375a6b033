"""Run one search: the channels name candidates, all are scored alike, and weak ones are cut."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.utils import timezone

from memory.language.sentences import is_question
from memory.language.terms import fold
from memory.search import channels
from memory.search.candidates import Candidate, add_cosines, gather_candidates
from memory.search.channels import KeywordHits, Link, Statistics
from memory.search.corpus import Corpus
from memory.search.query import Channel, Cut, Query
from memory.search.query_vectors import GetVectors
from memory.search.scoring import Scorer, apply_crowding, apply_feedback, focus_of, weigh_folders
from memory.search.sql import prefer_indexes

# Each channel names this many candidates more than are wanted.
_SPARE_CANDIDATES = 10
_LEADERS = 3
# A passage that shares half of a query's words holds some of the rarer ones, so few are read.
_SHORTLIST_POSTINGS = 3000
_JUST_AHEAD = 1e-6

# Among more entries, an unrelated one comes closer by chance: this much for each tenfold.
_RISE = 0.02
_SMALL_CORPUS = 100
_SHARE_OF_BEST = 0.5
_MOST_WORDS, _SOME_WORDS, _FEW_WORDS = 0.6, 0.3, 0.2


@dataclass(frozen=True, kw_only=True)
class Search:
    query: Query
    vectors: GetVectors | None = None  # Without them, the semantic channel is off.
    limit: int
    threshold: float
    channels: Collection[Channel] = tuple(Channel)
    open_files: Sequence[str] = ()
    folder: str = ""  # The session's.
    needs_topic: bool = False
    shows_the_past: bool = False
    finds_same_question: bool = False


class Ranking(NamedTuple):
    query: Query
    candidates: list[Candidate]  # Best first, those that are cut included.
    more_matches: int  # Full matches that were not even candidates.
    threshold: float
    statistics: Statistics = Statistics(0, 1, {}, {})
    has_vectors: bool = False
    focus: Sequence[str] = ()
    shows_the_past: bool = False


@prefer_indexes()
def rank(corpus: Corpus, search: Search) -> Ranking:
    """Return the candidates for a search, best first. Irrelevant ones are marked by `cut`."""
    query, enabled = search.query, search.channels
    is_asking = query.has_topic if search.needs_topic else query.terms or query.literal
    if not (corpus.partitions and is_asking):
        return Ranking(query, [], 0, search.threshold)
    depth = search.limit + _SPARE_CANDIDATES
    statistics = channels.term_statistics(corpus, query)

    by_words = KeywordHits([], 0)
    if Channel.EXACT in enabled and not query.terms:
        by_words = KeywordHits(channels.search_literal(corpus, query.literal, depth), 0)
    elif Channel.EXACT in enabled or Channel.KEYWORD in enabled:
        by_words = channels.search_keywords(corpus, query, statistics, depth)
    titled = channels.search_title(corpus, query.text) if Channel.EXACT in enabled else []
    vectors = search.vectors() if search.vectors else None
    nearest = channels.search_semantic(corpus, vectors, statistics.size, depth) if vectors else []
    linked = _find_links(corpus, search, [*by_words.entry_ids[:_LEADERS], *nearest[:_LEADERS]])

    seeds = {*by_words.entry_ids, *titled, *nearest, *linked}
    candidates = gather_candidates(corpus, seeds, query, statistics, vectors=vectors)
    for candidate in candidates:
        candidate.matches_title = candidate.entry_id in titled
    found = Ranking(query, candidates, 0, search.threshold, statistics, bool(vectors))
    ranking = _score(corpus, search, found, linked)
    if Channel.KEYWORD not in enabled:
        return ranking
    seen = sum(len(each.term_scores) >= len(query.terms) for each in ranking.candidates)
    return ranking._replace(more_matches=max(by_words.complete - seen, 0))


@prefer_indexes()
def shortlist(corpus: Corpus, search: Search) -> Ranking:
    """Return, unscored, the passages and the claims that best match the query's words.

    This is for a caller that accepts only what shares many of them. It can often stop here, and
    so spare the embedding model. Otherwise it goes on with `rank_shortlist`.
    """
    query, depth = search.query, search.limit + _SPARE_CANDIDATES
    if not corpus.partitions:
        return Ranking(query, [], 0, search.threshold)
    statistics = channels.term_statistics(corpus, query)
    best = channels.search_keywords(corpus, query, statistics, depth, _SHORTLIST_POSTINGS)
    claims = channels.search_keywords(corpus.claims(), query, statistics, depth)
    seeds = {*best.entry_ids, *claims.entry_ids}
    candidates = gather_candidates(corpus, seeds, query, statistics, with_neighbours=False)
    return Ranking(query, candidates, 0, search.threshold, statistics)


@prefer_indexes()
def rank_shortlist(corpus: Corpus, search: Search, listed: Ranking) -> Ranking:
    if vectors := search.vectors() if search.vectors else None:
        add_cosines(corpus, listed.candidates, vectors)
    linked = _find_links(corpus, search, leaders=[])
    return _score(corpus, search, listed._replace(has_vectors=bool(vectors)), linked)


def _find_links(corpus: Corpus, search: Search, leaders: list[int]) -> dict[int, Link]:
    if Channel.GRAPH not in search.channels:
        return {}
    depth = search.limit + _SPARE_CANDIDATES
    return channels.search_graph(
        corpus, search.query, open_files=search.open_files, leaders=leaders, depth=depth
    )


def _score(corpus: Corpus, search: Search, found: Ranking, linked: dict[int, Link]) -> Ranking:
    """Score the candidates, cut the irrelevant ones, and put the best first."""
    query, statistics, candidates = found.query, found.statistics, found.candidates
    if not search.finds_same_question:
        candidates = [each for each in candidates if not _only_asks_the_same(each, corpus, query)]
    for candidate in candidates:
        candidate.link = linked.get(candidate.entry_id)
    Scorer(corpus, query, statistics, search.channels, timezone.localdate()).score(candidates)
    threshold = search.threshold + _RISE * math.log10(max(statistics.size / _SMALL_CORPUS, 1))
    _cut_irrelevant(candidates, query, search.channels, threshold)
    apply_crowding(candidates)
    _put_claims_before_their_passages(candidates)
    focus = focus_of(query, search.folder)
    weigh_folders(candidates, query, focus)
    apply_feedback(candidates)
    return found._replace(
        candidates=sorted(candidates, key=lambda each: (each.total, each.entry_id), reverse=True),
        threshold=threshold,
        focus=focus,
        shows_the_past=search.shows_the_past,
    )


def _only_asks_the_same(candidate: Candidate, corpus: Corpus, query: Query) -> bool:
    """Return whether it is the user's own question, captured before their agent passed it on."""
    return (
        bool(candidate.text)
        and corpus.partitions[candidate.partition_id].in_session
        and fold(candidate.text) == query.literal
        and is_question(candidate.text)
    )


def _put_claims_before_their_passages(candidates: Sequence[Candidate]) -> None:
    """Lift each claim just above the relevant passages that it cites."""
    claims = {each.entry_id: each for each in candidates if each.claim_id}
    for passage in (each for each in candidates if not each.matches_title):
        for entry_id, quotes_most in passage.cited_by.items():
            claim = claims.get(entry_id)
            # A claim from another part of a long passage may have nothing to do with the query.
            if claim and not passage.cut and (quotes_most or claim.cut is not Cut.UNRELATED):
                claim.add_score("evidence", max(passage.total + _JUST_AHEAD - claim.total, 0.0))
                claim.cut = None


def _cut_irrelevant(
    candidates: Sequence[Candidate], query: Query, enabled: Collection[Channel], threshold: float
) -> None:
    """Mark the candidates that are unrelated to the query, or far below the best."""
    terms = len(query.terms) if Channel.KEYWORD in enabled else 0
    shares = {each: len(each.term_scores) / terms if terms else 0.0 for each in candidates}
    related = {each for each in candidates if _is_related(each, shares[each], threshold)}
    is_on_topic = bool(related) or set(enabled) == {Channel.GRAPH}
    for each in candidates:
        if each not in related and not _is_supported(
            each, shares[each], related, threshold, is_on_topic=is_on_topic
        ):
            each.cut = Cut.UNRELATED

    def without_exact(each: Candidate) -> float:
        return each.total - each.scores["exact"]

    least = _SHARE_OF_BEST * max((without_exact(e) for e in candidates if not e.cut), default=0.0)
    for each in candidates:
        # A match that is exact, linked or of most of the words stays, whatever else matched.
        is_safe = each.scores["exact"] or each.link or shares[each] > _MOST_WORDS
        is_weak = least > 0 and without_exact(each) < least
        if is_weak and not (each.cut or is_safe or _replies_to(related, each)):
            each.cut = Cut.OUTCLASSED


def _is_related(candidate: Candidate, words: float, threshold: float) -> bool:
    if candidate.is_named or candidate.link is Link.NAMED_FILE or words > _MOST_WORDS:
        return True
    is_exact = bool(candidate.scores["exact"])
    if candidate.cosine is None:
        return is_exact or words >= _FEW_WORDS or (words > 0 and len(candidate.term_scores) > 1)
    return candidate.cosine > (threshold / 2 if is_exact else threshold)


def _is_supported(
    candidate: Candidate,
    words: float,
    related: set[Candidate],
    threshold: float,
    *,
    is_on_topic: bool,
) -> bool:
    """Return whether a neighbour, a link or shared words make up for half the threshold."""
    if _replies_to(related, candidate):
        return True
    if candidate.cosine is None:
        return is_on_topic and candidate.link is not None
    if candidate.cosine <= threshold / 2:
        return False
    if candidate.link in (Link.NAMED_SUBJECT, Link.OPEN_FILE):
        return True
    has_support = candidate.link is not None or words > _SOME_WORDS
    return (is_on_topic and has_support) or not related.isdisjoint(candidate.neighbours.values())


def _replies_to(related: set[Candidate], candidate: Candidate) -> bool:
    before = candidate.neighbours.get(-1)
    return before is not None and before in related and before.author != candidate.author
