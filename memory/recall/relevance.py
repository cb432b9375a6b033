"""Deciding what is worth saying at all."""

import math
from collections.abc import Collection, Sequence

from memory.recall.graph import Tie
from memory.recall.pool import Candidate
from memory.recall.question import Question
from memory.recall.schemas import Channel, Cut

# Among more entries, an unrelated one comes closer by chance: this much for each tenfold.
_RISE = 0.02
_SMALL_CORPUS = 100
_SHARE_OF_BEST = 0.5
_MOST_WORDS, _SOME_WORDS, _FEW_WORDS = 0.6, 0.3, 0.2


def threshold_for(threshold: float, size: int) -> float:
    return threshold + _RISE * math.log10(max(size / _SMALL_CORPUS, 1))


def cut_irrelevant(
    pool: Sequence[Candidate], question: Question, channels: Collection[Channel], threshold: float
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
