"""Quotes as evidence: find them in passages, and tell when they only repeat outside content."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import Q, QuerySet

from brains.models import Brain
from memory.language.sentences import (
    content_terms,
    sentences,
    sentences_around,
    without_pasted_text,
)
from memory.language.terms import terms_of
from memory.models import Citation, Claim, Origin, Passage, Revision
from recollect_client._shared.shell import may_carry_contents

_CANDIDATES = 200
_TRUSTED = (Origin.USER, Origin.DOCUMENT, Origin.LOCAL)
_MARKUP = r"[*`]{0,3}"
_QUOTATION_MARKS = "'\"\u2018\u2019\u201c\u201d"
_PROSE = (Passage.Kind.TEXT, Passage.Kind.TURN, *Passage.MESSAGES)

_RECENT_PAGES = 20
_SESSION_PAGES = 200
_EARLIER_PASSAGES = 200
_FEWEST_WORDS = 2
_ECHOED_SHARE = 0.7
# A whole page would match anything, so the words must stand within this many times their number.
_SPREAD = 3


class Verdict(NamedTuple):
    """A status with its reason, as the checks or a person give it to a claim."""

    status: Claim.Status
    reason: str = ""
    code: str = ""  # A ReasonCode. A person's own reason has none.
    basis: str = ""  # Empty leaves the claim's basis as it is.

    @classmethod
    def of(cls, row: Claim | Revision) -> "Verdict":
        return cls(Claim.Status(row.status), row.reason, row.reason_code)


@dataclass(frozen=True)
class Evidence:
    """A quote, with the passage in which it was found, if any."""

    quote: str
    passage: Passage | None

    @classmethod
    def of(cls, citation: Citation) -> "Evidence":
        if citation.passage is None and citation.origin:
            # Its session has expired, and the quote is all that is left of the passage.
            remains = Passage(text=citation.quote, kind=citation.kind, origin=citation.origin)
            return cls(citation.quote, remains)
        return cls(citation.quote, citation.passage)

    @property
    def origin(self) -> Origin | None:
        if self.passage is None:
            return None
        return Origin.OUTSIDE if self.is_pasted else Origin(self.passage.origin)

    @property
    def is_trusted(self) -> bool:
        return bool(self.origin and self.origin.is_trusted)

    @property
    def is_pasted(self) -> bool:
        """Whether the quote is in a part of a prompt that its user did not write."""
        if self.passage is None or self.passage.kind != Passage.Kind.PROMPT:
            return False
        own_words = without_pasted_text(self.passage.text)
        start = max(0, self.passage.text.find(self.quote))
        return self.quote not in own_words and own_words[start] != self.quote[0]

    @property
    def is_prose(self) -> bool:
        return self.passage is None or self.passage.kind in _PROSE

    @property
    def sentences(self) -> list[str]:
        return sentences_around(self.passage.text if self.passage else "", self.quote)

    @property
    def context(self) -> str:
        """The text that the quote supports: its whole sentences, or a whole command or edit."""
        if self.passage is None or self.is_prose:
            speaker = self.passage.speaker if self.passage else ""
            return "\n".join([speaker, *self.sentences]).strip()
        return re.sub(r"(?m)^[-+] ", "", self.passage.text)

    def cite(self, claim: Claim) -> Citation:
        citation = Citation(claim=claim, quote=self.quote)
        if passage := self.passage:
            citation.source, citation.passage = passage.source, passage
            citation.ref = passage.ref or passage.source.ref or passage.source.path[-500:]
            citation.kind, citation.origin = passage.kind, self.origin or ""
            citation.succeeded = passage.succeeded
            citation.at = passage.at or passage.source.created_at
        return citation


def evidence_of(claim: Claim) -> list[Evidence]:
    return [Evidence.of(citation) for citation in claim.citations.select_related("passage__source")]


def locate(quote: str, passages: QuerySet[Passage]) -> Evidence:
    """Look for the quote in the database, newest passage first."""
    longest_words = sorted(set(re.findall(r"\w+", quote)), key=len)[-3:]
    for word in longest_words:
        passages = passages.filter(text__contains=word)
    return locate_among(quote, passages.select_related("source").order_by("-pk")[:_CANDIDATES])


def locate_among(quote: str, passages: Iterable[Passage]) -> Evidence:
    """Find the quote, and return it as the passage spells it.

    White space, Markdown's emphasis and the style of quotation marks may differ.
    """
    exact = re.compile(r"\s+".join(map(re.escape, quote.split())))
    pieces = [
        f"[{_QUOTATION_MARKS}]" if piece in _QUOTATION_MARKS else re.escape(piece)
        for piece in re.findall(r"\w+|[^\s*`]", quote)
    ]
    loose = re.compile(_MARKUP + r"[\s*`]*".join(pieces) + _MARKUP) if pieces else exact
    matches = ((exact.search(p.text) or loose.search(p.text), p) for p in passages)
    found = [Evidence(match[0], passage) for match, passage in matches if match]
    # An agent that repeats a fetched page does not make the words its own. Nor does a page, such
    # as a pull request, take over what the agent wrote first.
    untrusted = [item for item in found if not item.is_trusted]
    first = min(untrusted, key=_arrival, default=Evidence(quote, None))
    trusted = (item for origin in _TRUSTED for item in found if item.origin is origin)
    return next(trusted, first)


def _arrival(evidence: Evidence) -> int:
    return (evidence.passage and evidence.passage.pk) or 0


class OutsideContent:
    """The pages and remote results of the evidence's sessions, and the author's latest ones."""

    def __init__(self, brain: Brain, author_id: int, evidence: Sequence[Evidence]) -> None:
        # A personal claim may come from a session in any Brain. In a shared Brain, the outcome
        # must not tell what its author read in another.
        self._latest = Q(source__author=author_id)
        if not brain.is_personal:
            self._latest &= Q(source__brain=brain)
        self._sources = {item.passage.source_id for item in evidence if item.passage} - {None}
        self._pasted = [terms_of(item.quote) for item in evidence if item.is_pasted]

    def is_echoed_by(self, text: str, *, unless: str = "") -> bool:
        """Return whether a sentence repeats outside content, and is not also in `unless`."""
        excused = set(terms_of(unless))
        return any(
            self._comes_from_outside(words)
            for words in map(content_terms, sentences(text))
            if len(words) >= _FEWEST_WORDS and len(words & excused) < _ECHOED_SHARE * len(words)
        )

    def origin_of(self, evidence: Evidence, *, was_proven: bool) -> Origin:
        """Return the quote's origin, which is OUTSIDE if the agent only repeated a page.

        An agent can copy a page into a file or an `echo` too, so those are checked as well, unless
        a passing run proved them.
        """
        origin, passage = evidence.origin, evidence.passage
        assert origin is not None
        assert passage is not None
        is_file = passage.kind in (Passage.Kind.EDIT, Passage.Kind.READ)
        agent_wrote_it = origin is Origin.AGENT or (
            not was_proven and (is_file or may_carry_contents(passage.target))
        )
        return Origin.OUTSIDE if agent_wrote_it and self.is_echoed_by(evidence.quote) else origin

    def _comes_from_outside(self, words: set[str]) -> bool:
        """Return whether outside content said it first. A pull request may echo the session."""
        if any(_contains(terms, words) for terms in self._pasted):
            return True
        first = next((page for page, terms in self._pages if _contains(terms, words)), None)
        return first is not None and not any(
            _contains(terms_of(text), words) for text in self._said_before(first)
        )

    def _said_before(self, page: Passage) -> Iterable[str]:
        earlier = Passage.objects.filter(source=page.source_id, position__lte=page.position)
        rows = earlier.reverse().values_list("kind", "origin", "text", "target")
        for kind, origin, text, command in rows[:_EARLIER_PASSAGES]:
            if origin == Origin.OUTSIDE:
                yield command
            elif kind in Passage.MESSAGES:
                yield text

    @cached_property
    def _pages(self) -> list[tuple[Passage, list[str]]]:
        """Each page with its terms, oldest first."""
        pages = Passage.objects.filter(origin=Origin.OUTSIDE).order_by("-pk")
        seen = {
            *pages.filter(self._latest)[:_RECENT_PAGES],
            *pages.filter(source__in=self._sources)[:_SESSION_PAGES],
        }
        return [(page, terms_of(page.text)) for page in sorted(seen, key=lambda page: page.pk)]


def _contains(terms: Sequence[str], words: set[str]) -> bool:
    """Return whether most of the words occur close together among the terms."""
    needed, reach = _ECHOED_SHARE * len(words), _SPREAD * len(words)
    if len(words.intersection(terms)) < needed:
        return False
    starts = (index for index, term in enumerate(terms) if term in words)
    return any(len(words.intersection(terms[i : i + reach])) >= needed for i in starts)
