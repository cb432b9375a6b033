"""What the kind of a passage's file says about its worth: boilerplate, history, or the authority.

Claims, turns, sessions and text without a file name get none of these signals.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from memory.language.terms import terms_of
from memory.models import Source
from memory.recall.pool import Candidate
from memory.recall.question import Question
from memory.trees.reverts import REVERTED
from recollect_client._project_files import Role, role_of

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


def file_signals(pool: Sequence[Candidate], question: Question) -> dict[Candidate, float]:
    """What each file's passage and each commit gains or loses. The pool must have its totals."""
    files = [each for each in pool if each.path or each.source_kind == Source.Kind.COMMIT]
    asks_the_past = bool(_ABOUT_THE_PAST.search(" ".join(question.words)))
    present = [each for each in files if not _is_history(each)]
    signals = {}
    for each in files:
        if each.source_kind == Source.Kind.COMMIT and each.title.endswith(REVERTED):
            signals[each] = -_DEMOTION * max(each.total, 0.0)
        elif _is_history(each):
            signals[each] = 0.0 if asks_the_past else _if_superseded(each, present, question)
        elif each.source_kind == Source.Kind.OUTLINE and _TEST_FILE.search(each.path):
            signals[each] = _TEST
        elif (cues := _boilerplate_cues(each.path)) is not None:
            signals[each] = (
                0.0 if cues & question.leading_terms else _demotion(each, present, question)
            )
        else:
            signals[each] = _AUTHORITY * _is_authority(each, question)
    return signals


def stands_apart(candidate: Candidate) -> bool:
    """In an outline or among settings, the next passage is about something else."""
    return candidate.source_kind == Source.Kind.OUTLINE or _is_project_file(candidate.path)


def crowding(pool: Sequence[Candidate]) -> dict[Candidate, float]:
    """What each further passage of a file loses, so that no file fills the first places."""
    ahead: Counter[str | None] = Counter()
    losses = {}
    for each in sorted((e for e in pool if e.path and not e.cut), key=lambda e: -e.total):
        losses[each] = _CROWDING * min(ahead[each.source], _MOST_CROWDED)
        ahead[each.source] += 1
    return losses


@lru_cache(maxsize=4096)
def _is_project_file(path: str) -> bool:
    return role_of(path) is not None


def _is_history(candidate: Candidate) -> bool:
    return candidate.source_kind == Source.Kind.COMMIT or _is_changelog(candidate.path)


def _is_authority(candidate: Candidate, question: Question) -> bool:
    return not _subjects(candidate.path).isdisjoint(question.leading_terms)


def _demotion(boilerplate: Candidate, present: Sequence[Candidate], question: Question) -> float:
    loss = _behind_authority(boilerplate, present, question)
    return min(-_DEMOTION * max(boilerplate.total, 0.0), loss)


def _behind_authority(lesser: Candidate, others: Sequence[Candidate], question: Question) -> float:
    """The change that puts it level with the best authority, which then gains its own signal."""
    authorities = (each.total for each in others if _is_authority(each, question))
    return max(authorities, default=lesser.total) - lesser.total


def _if_superseded(old: Candidate, present: Sequence[Candidate], question: Question) -> float:
    """History loses to a present file that matches the same words, and follows an authority.

    A commit that explains a named function is not superseded by that function's signature.
    """
    subject = old.term_scores.keys() - _ALL_SUBJECTS
    newer = [
        each
        for each in present
        if 2 * len(subject & each.term_scores.keys()) > len(subject)
        and not (old.is_named and each.source_kind == Source.Kind.OUTLINE)
    ]
    return min(_HISTORY, _behind_authority(old, newer, question)) if newer else 0.0


@lru_cache(maxsize=4096)
def _is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.search(path))


@lru_cache(maxsize=4096)
def _boilerplate_cues(path: str) -> frozenset[str] | None:
    for name, cues in _BOILERPLATE_FILES.items():
        if re.search(rf"(?i)(?:^|/)(?:{name})$", path):
            return frozenset(terms_of(cues))
    return None


@lru_cache(maxsize=4096)
def _subjects(path: str) -> frozenset[str]:
    kind = _GUIDE if _GUIDE_FILE.search(path) else role_of(path)
    return frozenset(terms_of(_SUBJECTS[kind]) if kind else ())
