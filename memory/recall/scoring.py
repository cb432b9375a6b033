"""Fusing the channels and the other signals into one score.

The score is a weighted sum, on the scale of a cosine. docs/recall.md explains each part.
"""

import math
import re
from collections.abc import Collection, Sequence
from datetime import date
from functools import lru_cache

from memory.language.terms import fold
from memory.recall import exact
from memory.recall.corpus import Corpus
from memory.recall.file_signals import file_signals, stands_apart
from memory.recall.keyword import Statistics
from memory.recall.pool import Candidate
from memory.recall.question import Question
from memory.recall.schemas import Channel

# An answer often shares no word with its question, but stands next to a passage that does.
_NEIGHBOUR_SHARES = {-2: 0.05, -1: 0.15, 1: 0.10, 2: 0.05}
_SOURCE_SHARE = 0.25
_KEYWORD, _NEARBY_KEYWORD = 0.10, 0.20
_IDENTIFIER, _LITERAL, _GRAPH = 0.15, 1.0, 0.15
_TITLE = 2.0
_AUTHOR, _DATE, _BREVITY = 0.15, 0.30, 0.07
_SCOPE, _TRUST, _FRESHNESS = 0.03, 0.04, 0.03

# The cosine that a full keyword match stands for, in an entry that has no vector.
_WORDS_AS_MEANING = 0.6
_FULL_LENGTH = 30
_DATE_DAYS, _FRESH_DAYS = 7, 90
# These name a part in a conversation, or an account, far more seldom than they name a topic.
_ROLES = frozenset({"user", "assistant", "agent", "system", "tool", "admin", "owner", "root"})


class Scorer:
    def __init__(
        self,
        corpus: Corpus,
        question: Question,
        statistics: Statistics,
        channels: Collection[Channel],
        today: date,
    ) -> None:
        self._corpus, self._question, self._today = corpus, question, today
        self._words = frozenset(question.words)
        self._is_exact = Channel.EXACT in channels
        self._identifiers = exact.identifier_shares(statistics) if self._is_exact else {}
        # BM25 as a share of what all the query's terms are worth, so that a weak match stays weak.
        self._per_point = (Channel.KEYWORD in channels) / (sum(statistics.idfs.values()) or 1)

    def score(self, pool: Sequence[Candidate]) -> None:
        words = {each: sum(each.term_scores.values()) * self._per_point for each in pool}
        meanings = {
            each: _WORDS_AS_MEANING * words[each] if each.cosine is None else each.cosine
            for each in pool
        }
        # The best comes last, and so wins.
        source_best = {
            each.source: meanings[each] for each in sorted(pool, key=meanings.__getitem__)
        }
        by_day = {day: self._by_day(day) for day in {each.day for each in pool}}
        for each in pool:
            scores = self._by_channel(each, words[each]) | self._by_signal(each) | by_day[each.day]
            if each.neighbours and not stands_apart(each):
                scores["neighbours"] = self._by_neighbours(each, words[each], meanings)
            if each.source:
                scores["source"] = _SOURCE_SHARE * (source_best[each.source] - meanings[each])
            each.scores, each.total = scores, sum(scores.values())
        for each, signal in file_signals(pool, self._question).items():
            each.scores["file"] = signal
            each.total += signal

    def _by_channel(self, candidate: Candidate, words: float) -> dict[str, float]:
        weight = _KEYWORD + _NEARBY_KEYWORD + (_WORDS_AS_MEANING if candidate.cosine is None else 0)
        held = self._identifiers.keys() & candidate.term_scores.keys()
        is_literal = self._is_exact and exact.holds_literal(candidate.text, self._question.literal)
        candidate.is_named = (
            is_literal or candidate.is_titled or any(map(exact.is_distinctive, held))
        )
        return {
            "exact": _IDENTIFIER * sum(map(self._identifiers.__getitem__, held))
            + _LITERAL * is_literal
            + _TITLE * candidate.is_titled,
            "keyword": weight * words,
            "semantic": candidate.cosine or 0.0,
            "graph": _GRAPH * candidate.tie.value if candidate.tie else 0.0,
        }

    def _by_neighbours(
        self, candidate: Candidate, words: float, meanings: dict[Candidate, float]
    ) -> float:
        """What it gains or loses by them, so that a claim, which has none, competes evenly."""
        own, best = meanings[candidate], dict(candidate.term_scores)
        score = 0.0
        for offset, neighbour in candidate.neighbours.items():
            score += _NEIGHBOUR_SHARES[offset] * (meanings.get(neighbour, own) - own)
            for term, points in neighbour.term_scores.items():
                if points > best.get(term, 0.0):
                    best[term] = points
        return score + _NEARBY_KEYWORD * (sum(best.values()) * self._per_point - words)

    def _by_signal(self, candidate: Candidate) -> dict[str, float]:
        shelf = self._corpus.shelves[candidate.shelf_id]
        # A verified claim, then trusted text, then an agent's own, with raw sessions a step lower.
        trust = candidate.trusted * (2 if candidate.claim_id else 1) - shelf.in_session - 1
        scores = {
            "author": _AUTHOR * (not self._words.isdisjoint(_names_of(candidate.author))),
            "scope": _SCOPE * shelf.is_specific,
            "trust": _TRUST * trust,
        }
        if candidate.passage_id and candidate.length < _FULL_LENGTH:
            scores["brevity"] = _BREVITY * math.log((candidate.length or 1) / _FULL_LENGTH)
        return scores

    def _by_day(self, day: date) -> dict[str, float]:
        age = max((self._today - day).days, 0)
        scores = {"freshness": _FRESHNESS * math.exp(-age / _FRESH_DAYS)}
        if period := self._question.period:
            # People tell of things afterwards, so a later day is nearer than an earlier one.
            days = period.days_outside(day)
            scores["date"] = _DATE * math.exp(-max(days, -2 * days) / _DATE_DAYS)
        return scores


@lru_cache(maxsize=1024)
def _names_of(author: str) -> frozenset[str]:
    parts = re.findall(r"[^\W\d_]{2,}", fold(author.partition("@")[0]))
    return frozenset(parts) - _ROLES
