"""Recognising outside content after an agent has repeated it."""

from collections.abc import Sequence
from functools import cached_property

from memory.claims.evidence import Evidence
from memory.language.sentences import sentences
from memory.language.stance import content_terms
from memory.language.terms import terms_of
from memory.models import Claim, Origin, Passage
from recollect_client._shell import may_carry_contents

_RECENT_PAGES = 20
_SESSION_PAGES = 200
_FEWEST_WORDS = 3
_SHARE = 0.7
# A whole page would match anything, so a sentence is compared with stretches of this many words.
_STRETCH = 60


class OutsideContent:
    """The pages and remote results of a claim's sessions, and those that its author saw lately."""

    def __init__(self, claim: Claim, evidence: Sequence[Evidence]) -> None:
        self._claim, self._evidence = claim, evidence

    def is_echoed_by(self, text: str, *, unless: str = "") -> bool:
        """Whether a sentence repeats outside content, and is not also said in `unless`."""
        vouched_for = set(terms_of(unless))
        return any(
            len(words & stretch) >= _SHARE * len(words)
            for words in map(content_terms, sentences(text))
            if len(words) >= _FEWEST_WORDS and len(words & vouched_for) < _SHARE * len(words)
            for stretch in self._stretches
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

    @cached_property
    def _stretches(self) -> list[set[str]]:
        pages = Passage.objects.filter(origin=Origin.OUTSIDE).order_by("-pk")
        texts = pages.values_list("text", flat=True)
        sources = {item.passage.source_id for item in self._evidence if item.passage}
        seen = {
            *texts.filter(source__author=self._claim.author_id)[:_RECENT_PAGES],
            *texts.filter(source__in=sources - {None})[:_SESSION_PAGES],
            *(item.quote for item in self._evidence if item.origin is Origin.OUTSIDE),
        }
        return [
            set(words[start : start + _STRETCH])
            for words in map(terms_of, seen)
            for start in range(0, len(words), _STRETCH // 3)
        ]
