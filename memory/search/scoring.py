"""Fuse the channels and the other signals into one score.

The score is a weighted sum, on the scale of a cosine.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date
from functools import lru_cache

from memory.language.folders import is_within
from memory.language.terms import fold, terms_of
from memory.models import Source
from memory.models.sources import REVERTED
from memory.search.candidates import Candidate
from memory.search.channels import Statistics, holds_literal, identifier_shares, is_distinctive
from memory.search.corpus import Corpus
from memory.search.query import Channel, Cut, Query
from recollect_client._shared.file_kinds import Role, role_of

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

_TEST, _HISTORY, _AUTHORITY = -0.08, -0.15, 0.12
# Boilerplate and reverted commits lose this share of their score, however well they match.
_DEMOTION = 0.4
_CROWDING, _MOST_CROWDED = -0.05, 2

# Each kind of boilerplate, with the words of a question that does ask for it.
_BOILERPLATE_FILES = {
    r"code[_-]of[_-]conduct[^/]*": "conduct harassment",
    r"(?:licen[cs]e|copying|copyright|notice)(?:[-.][\w-]+)?(?:\.(?:md|rst|txt))?": (
        "licence license copyright"
    ),
    r"(?:issue|pull_request|merge_request)_templates?(?:/.+|\.\w+)": "template checklist",
    r"(?:funding|sponsors|backers)\.(?:md|rst|txt|yml)": "funding sponsor backer",
}
_GUIDE = "guide"
# The words of a question that each kind of file is the place to look for.
_SUBJECTS = {
    Role.MANIFEST: "version depend dependency requirement package library build script lint",
    Role.CI: "ci pipeline workflow release publish deploy",
    Role.TASKS: "run build install setup dev docker container script",
    Role.TOOL_SETTINGS: "lint linter formatter style",
    _GUIDE: "contribute setup dev development locally",
}
_ALL_SUBJECTS = frozenset(terms_of(" ".join(_SUBJECTS.values())))
_GUIDE_FILE = re.compile(r"(?i)(?:^|/)(?:contributing|develop(?:ment|ing|ers)|hacking)(?:\.\w+)?$")
_CHANGELOG = re.compile(
    r"(?i)(?:^|/)(?:change(?:log|s)|history|news|release[_-]?notes)(?:\.(?:md|rst|txt|adoc))?$"
    r"|(?:^|/)(?:changelogs?|release[_-]?notes)/"
)
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?|__tests__|spec)/|(?:^|/)test_|[._](?:test|spec)\.\w+$")
_ABOUT_THE_PAST = re.compile(
    r"\b(?:why|when (?:did|was|were)|did|was|were|used to|history|changelog|changed|commits?"
    r"|revert(?:ed)?|introduced|removed|new in)\b"
)

# On the scale of a cosine: enough to order close matches, and no more.
_LARGEST_SHIFT = 0.05
_VOTES_SCALE = 2

_NEAR, _EACH_STEP = 0.15, 0.03


class Scorer:
    def __init__(
        self,
        corpus: Corpus,
        query: Query,
        statistics: Statistics,
        channels: Collection[Channel],
        today: date,
    ) -> None:
        self._corpus, self._question, self._today = corpus, query, today
        self._words = frozenset(query.words)
        self._is_exact = Channel.EXACT in channels
        self._identifiers = identifier_shares(statistics) if self._is_exact else {}
        # BM25 as a share of what all the query's terms are worth, so that a weak match stays weak.
        self._per_point = (Channel.KEYWORD in channels) / (sum(statistics.idfs.values()) or 1)

    def score(self, candidates: Sequence[Candidate]) -> None:
        words = {each: sum(each.term_scores.values()) * self._per_point for each in candidates}
        similarities = {
            each: _WORDS_AS_MEANING * words[each] if each.cosine is None else each.cosine
            for each in candidates
        }
        # The best comes last, and so wins.
        source_best = {
            each.source: similarities[each]
            for each in sorted(candidates, key=similarities.__getitem__)
        }
        by_day = {day: self._by_day(day) for day in {each.day for each in candidates}}
        for each in candidates:
            scores = self._by_channel(each, words[each]) | self._by_signal(each) | by_day[each.day]
            if each.neighbours and not _stands_apart(each):
                scores["neighbours"] = self._by_neighbours(each, words[each], similarities)
            if each.source:
                scores["source"] = _SOURCE_SHARE * (source_best[each.source] - similarities[each])
            each.scores, each.total = scores, sum(scores.values())
        for each, signal in _file_signals(candidates, self._question).items():
            each.add_score("file", signal)

    def _by_channel(self, candidate: Candidate, words: float) -> dict[str, float]:
        weight = _KEYWORD + _NEARBY_KEYWORD + (_WORDS_AS_MEANING if candidate.cosine is None else 0)
        held = self._identifiers.keys() & candidate.term_scores.keys()
        is_literal = self._is_exact and holds_literal(candidate.text, self._question.literal)
        candidate.is_named = is_literal or candidate.matches_title or any(map(is_distinctive, held))
        return {
            "exact": _IDENTIFIER * sum(map(self._identifiers.__getitem__, held))
            + _LITERAL * is_literal
            + _TITLE * candidate.matches_title,
            "keyword": weight * words,
            "semantic": candidate.cosine or 0.0,
            "graph": _GRAPH * candidate.link.value if candidate.link else 0.0,
        }

    def _by_neighbours(
        self, candidate: Candidate, words: float, similarities: dict[Candidate, float]
    ) -> float:
        """Return its gain or loss by them, so that a claim, which has none, competes evenly."""
        own, best = similarities[candidate], dict(candidate.term_scores)
        score = 0.0
        for offset, neighbour in candidate.neighbours.items():
            score += _NEIGHBOUR_SHARES[offset] * (similarities.get(neighbour, own) - own)
            for term, points in neighbour.term_scores.items():
                if points > best.get(term, 0.0):
                    best[term] = points
        return score + _NEARBY_KEYWORD * (sum(best.values()) * self._per_point - words)

    def _by_signal(self, candidate: Candidate) -> dict[str, float]:
        partition = self._corpus.partitions[candidate.partition_id]
        # A verified claim, then trusted text, then an agent's own, with raw sessions a step lower.
        trust = candidate.trusted * (2 if candidate.claim_id else 1) - partition.in_session - 1
        scores = {
            "author": _AUTHOR * (not self._words.isdisjoint(_names_of(candidate.author))),
            "scope": _SCOPE * partition.is_specific,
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


def apply_crowding(candidates: Sequence[Candidate]) -> None:
    """Lower each further passage of a file, so that no file fills the first places."""
    ahead: Counter[str | None] = Counter()
    for each in sorted((e for e in candidates if e.path and not e.cut), key=lambda e: -e.total):
        each.add_score("crowding", _CROWDING * min(ahead[each.source], _MOST_CROWDED))
        ahead[each.source] += 1


def apply_feedback(candidates: Sequence[Candidate]) -> None:
    """Shift claims by their readers' votes. Call it after the cuts, so that no vote cuts one."""
    shifts = {
        each.entry_id: _LARGEST_SHIFT * math.tanh(each.votes / _VOTES_SCALE)
        for each in candidates
        if each.votes
    }
    for each in candidates if shifts else ():
        # A passage that a claim mostly quotes sinks with it, or it would take the claim's place.
        quoting = [shifts.get(entry_id, 0.0) for entry_id, most in each.cited_by.items() if most]
        if shift := shifts.get(each.entry_id) or min([0.0, *quoting]):
            each.add_score("feedback", shift)


def focus_of(query: Query, folder: str) -> list[str]:
    """Return the places that the work is about: those that it names, and the session's folder."""
    named = [path.rstrip("/") for path in query.paths if "/" in path]
    return [*named, *filter(None, [folder])]


def weigh_folders(candidates: Sequence[Candidate], query: Query, focus: Sequence[str]) -> None:
    """Raise what belongs to a folder in focus, the nearest most, and cut what belongs elsewhere."""
    for each in candidates:
        if not each.folder:
            continue
        is_named = each.folder.rpartition("/")[2].casefold() in query.words
        # A path may be written from above the repository's root.
        if is_named or any(f"/{each.folder}/" in f"/{path}/" for path in focus):
            each.add_score("folder", _NEAR + _EACH_STEP * each.folder.count("/"))
            each.cut = None if each.cut is Cut.OUTCLASSED else each.cut
        elif focus and not any(is_within(each.folder, path) for path in focus):
            each.cut = Cut.ELSEWHERE


@lru_cache(maxsize=1024)
def _names_of(author: str) -> frozenset[str]:
    parts = re.findall(r"[^\W\d_]{2,}", fold(author.partition("@")[0]))
    return frozenset(parts) - _ROLES


def _file_signals(candidates: Sequence[Candidate], query: Query) -> dict[Candidate, float]:
    """Return what each commit or passage of a file gains or loses by the kind of its file.

    A file is boilerplate, history or the authority on the query. Call this once the totals are set.
    """
    files = [each for each in candidates if each.path or each.source_kind == Source.Kind.COMMIT]
    asks_the_past = bool(_ABOUT_THE_PAST.search(" ".join(query.words)))
    present = [each for each in files if not _is_history(each)]
    signals = {}
    for each in files:
        if each.source_kind == Source.Kind.COMMIT and each.title.endswith(REVERTED):
            signals[each] = -_DEMOTION * max(each.total, 0.0)
        elif _is_history(each):
            signals[each] = 0.0 if asks_the_past else _if_superseded(each, present, query)
        elif each.source_kind == Source.Kind.OUTLINE and _TEST_FILE.search(each.path):
            signals[each] = _TEST
        elif (cues := _boilerplate_cues(each.path)) is not None:
            loss = min(-_DEMOTION * max(each.total, 0.0), _behind_authority(each, present, query))
            signals[each] = 0.0 if cues & query.leading_terms else loss
        else:
            signals[each] = _AUTHORITY * _is_authority(each, query)
    return signals


def _stands_apart(candidate: Candidate) -> bool:
    """Return whether the next passage is about something else, as in an outline or settings."""
    return candidate.source_kind == Source.Kind.OUTLINE or _is_project_file(candidate.path)


@lru_cache(maxsize=4096)
def _is_project_file(path: str) -> bool:
    return role_of(path) is not None


def _is_history(candidate: Candidate) -> bool:
    return candidate.source_kind == Source.Kind.COMMIT or _is_changelog(candidate.path)


def _is_authority(candidate: Candidate, query: Query) -> bool:
    return not _subjects_of(candidate.path).isdisjoint(query.leading_terms)


def _behind_authority(lesser: Candidate, others: Sequence[Candidate], query: Query) -> float:
    """Return the change that puts it level with the best authority, before that gains its own."""
    authorities = (each.total for each in others if _is_authority(each, query))
    return max(authorities, default=lesser.total) - lesser.total


def _if_superseded(old: Candidate, present: Sequence[Candidate], query: Query) -> float:
    """Return what history loses to a present file that matches the same words.

    A commit that explains a named function is not superseded by that function's signature.
    """
    subject = old.term_scores.keys() - _ALL_SUBJECTS
    newer = [
        each
        for each in present
        if 2 * len(subject & each.term_scores.keys()) > len(subject)
        and not (old.is_named and each.source_kind == Source.Kind.OUTLINE)
    ]
    return min(_HISTORY, _behind_authority(old, newer, query)) if newer else 0.0


@lru_cache(maxsize=4096)
def _is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.search(path))


@lru_cache(maxsize=4096)
def _boilerplate_cues(path: str) -> frozenset[str] | None:
    """Return the terms that ask for this boilerplate file, or None if it is no boilerplate."""
    for name, cues in _BOILERPLATE_FILES.items():
        if re.search(rf"(?i)(?:^|/)(?:{name})$", path):
            return frozenset(terms_of(cues))
    return None


@lru_cache(maxsize=4096)
def _subjects_of(path: str) -> frozenset[str]:
    kind = _GUIDE if _GUIDE_FILE.search(path) else role_of(path)
    return frozenset(terms_of(_SUBJECTS[kind]) if kind else ())
