"""Recognising outside content after an agent has repeated it."""

from functools import cached_property

from memory.claims.evidence import Evidence
from memory.language.sentences import sentences
from memory.language.stance import content_terms
from memory.language.terms import terms_of
from memory.models import Origin, Passage
from recollect_client._shell import may_carry_contents

_RECENT_PAGES = 20
_FEWEST_WORDS = 2
_SHARE = 0.7


class OutsideContent:
    """The pages and remote results that a user's agents have seen lately."""

    def __init__(self, user_id: int) -> None:
        self._user_id = user_id

    def is_echoed_by(self, text: str) -> bool:
        said = (content_terms(sentence) for sentence in sentences(text))
        return any(
            len(words & stretch) >= _SHARE * len(words)
            for words in said
            if len(words) >= _FEWEST_WORDS
            for stretch in self._stretches
        )

    def origin_of(self, evidence: Evidence, *, was_proven: bool) -> Origin | None:
        """An agent can copy a page into a file or an `echo` too. A passing run redeems that."""
        origin, passage = evidence.origin, evidence.passage
        agent_wrote_it = origin is Origin.AGENT or (
            passage is not None
            and not was_proven
            and (passage.kind == Passage.Kind.EDIT or may_carry_contents(passage.target))
        )
        return Origin.OUTSIDE if agent_wrote_it and self.is_echoed_by(evidence.quote) else origin

    @cached_property
    def _stretches(self) -> list[set[str]]:
        """The words of each few neighbouring sentences. A whole page would match anything."""
        pages = Passage.objects.filter(origin=Origin.OUTSIDE, source__author=self._user_id)
        stretches = []
        for text in pages.order_by("-pk").values_list("text", flat=True)[:_RECENT_PAGES]:
            words = [set(terms_of(sentence)) for sentence in sentences(text)]
            stretches += [set().union(*words[start : start + 3]) for start in range(len(words))]
        return stretches
