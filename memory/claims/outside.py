"""Recognising outside content after an agent has repeated it."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from memory.claims.evidence import Evidence
from memory.language.sentences import sentences
from memory.language.stance import content_terms
from memory.language.terms import terms_of
from memory.models import Origin, Passage
from recollect_client._shell import may_carry_contents

_RECENT_PAGES = 20
_SESSION_PAGES = 200
_EARLIER_PASSAGES = 200
_FEWEST_WORDS = 2
_SHARE = 0.7
# A whole page would match anything, so the words must stand within this many times their number.
_SPREAD = 3


class OutsideContent:
    """The pages and remote results of the evidence's sessions, and the author's latest ones."""

    def __init__(self, author_id: int, evidence: Sequence[Evidence]) -> None:
        self._author_id = author_id
        self._sources = {item.passage.source_id for item in evidence if item.passage} - {None}
        self._pasted = [terms_of(item.quote) for item in evidence if item.is_pasted]

    def is_echoed_by(self, text: str, *, unless: str = "") -> bool:
        """Whether a sentence repeats outside content, and is not also said in `unless`."""
        vouched_for = set(terms_of(unless))
        return any(
            self._comes_from_outside(words)
            for words in map(content_terms, sentences(text))
            if len(words) >= _FEWEST_WORDS and len(words & vouched_for) < _SHARE * len(words)
        )

    def origin_of(self, evidence: Evidence, *, was_proven: bool) -> Origin:
        """An agent can copy a page into a file or an `echo` too. A passing run redeems that."""
        origin, passage = evidence.origin, evidence.passage
        assert origin is not None
        assert passage is not None
        is_file = passage.kind in (Passage.Kind.EDIT, Passage.Kind.READ)
        agent_wrote_it = origin is Origin.AGENT or (
            not was_proven and (is_file or may_carry_contents(passage.target))
        )
        return Origin.OUTSIDE if agent_wrote_it and self.is_echoed_by(evidence.quote) else origin

    def _comes_from_outside(self, words: set[str]) -> bool:
        """A pull request may only show what the session wrote, so the first to say it decides."""
        if any(_holds(terms, words) for terms in self._pasted):
            return True
        first = next((page for page, terms in self._pages if _holds(terms, words)), None)
        return first is not None and not any(
            _holds(terms_of(text), words) for text in self._said_before(first)
        )

    def _said_before(self, page: Passage) -> Iterable[str]:
        earlier = Passage.objects.filter(source=page.source_id, position__lte=page.position)
        for kind, origin, text, command in earlier.reverse().values_list(
            "kind", "origin", "text", "target"
        )[:_EARLIER_PASSAGES]:
            if origin == Origin.OUTSIDE:
                yield command
            elif kind in (Passage.Kind.PROMPT, Passage.Kind.REPLY):
                yield text

    @cached_property
    def _pages(self) -> list[tuple[Passage, list[str]]]:
        """Each page with its words, oldest first."""
        pages = Passage.objects.filter(origin=Origin.OUTSIDE).order_by("-pk")
        seen = {
            *pages.filter(source__author=self._author_id)[:_RECENT_PAGES],
            *pages.filter(source__in=self._sources)[:_SESSION_PAGES],
        }
        return [(page, terms_of(page.text)) for page in sorted(seen, key=lambda page: page.pk)]


def _holds(terms: Sequence[str], words: set[str]) -> bool:
    """Whether most of the words stand close together among the terms."""
    needed, reach = _SHARE * len(words), _SPREAD * len(words)
    if len(words.intersection(terms)) < needed:
        return False
    starts = (index for index, term in enumerate(terms) if term in words)
    return any(len(words.intersection(terms[i : i + reach])) >= needed for i in starts)
