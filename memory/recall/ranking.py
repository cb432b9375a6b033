"""One search: each channel names candidates, and all are then scored alike."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from django.utils import timezone

from memory.language.sentences import is_question
from memory.language.terms import fold
from memory.recall import relevance
from memory.recall.corpus import Corpus
from memory.recall.exact import search_literal, search_title
from memory.recall.feedback import apply_feedback
from memory.recall.file_signals import crowding
from memory.recall.focus import focus_of, weigh_folders
from memory.recall.graph import search_graph
from memory.recall.keyword import KeywordHits, Statistics, search_keywords, weigh_terms
from memory.recall.pool import Candidate, load_pool
from memory.recall.question import Question, read_question
from memory.recall.schemas import Channel, Cut
from memory.recall.scoring import Scorer
from memory.recall.semantic import Meaning, embed_question, search_meaning

# Each channel names this many candidates more than are wanted.
_SPARE_CANDIDATES = 10
_LEADERS = 3
_JUST_AHEAD = 1e-6
# The model works on the query while the database searches for its words.
_EMBEDDING = ThreadPoolExecutor(max_workers=32, thread_name_prefix="query")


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
    question: Question
    candidates: list[Candidate]  # Best first, those that are cut included.
    beyond: int  # Full matches that were not even candidates.
    threshold: float
    statistics: Statistics = Statistics(0, 1, {}, {})
    meaning: Meaning | None = None
    focus: Sequence[str] = ()
    shows_the_past: bool = False


def rank(corpus: Corpus, search: Search) -> Ranking:
    today, channels = timezone.localdate(), search.channels
    question = read_question(search.query, today)
    is_asking = question.has_topic if search.needs_topic else question.terms or question.literal
    if not (corpus.shelves and is_asking):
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
    threshold = relevance.threshold_for(search.threshold, statistics.size)
    relevance.cut_irrelevant(pool, question, channels, threshold)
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


def _only_asks_the_same(candidate: Candidate, corpus: Corpus, question: Question) -> bool:
    """An agent often passes on its user's question, which has been captured by then."""
    return (
        bool(candidate.text)
        and corpus.shelves[candidate.shelf_id].in_session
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
