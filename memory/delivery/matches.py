"""Measure whether a candidate matches a prompt strongly enough to be delivered unasked."""

import re
from dataclasses import dataclass

from memory.language.terms import EXACT, is_topical
from memory.search.candidates import Candidate
from memory.search.channels import is_distinctive
from memory.search.ranking import Ranking

# A name is specific while no more than this many entries hold it, or this share of them.
_FEW_ENTRIES, _FEW_SHARE = 5, 0.002
_MOST_WORDS = 0.7


@dataclass(frozen=True)
class Match:
    names: frozenset[str]  # The prompt's specific identifiers that the candidate holds.
    words: frozenset[str]  # The prompt's topical terms that it holds.
    share: float  # Of all the prompt's topical terms.
    margin: float | None  # Its similarity above the Brain's threshold. None without a vector.

    @property
    def names_code(self) -> bool:
        """Whether it shares a name such as a function's. A file or flag is named in passing too."""
        return any(not re.search(r"[./]|^=-", name) for name in self.names)

    def is_close(self, *, margin: float, share: float) -> bool:
        """Return whether meaning and words agree. More shared words make up for less meaning."""
        if len(self.words) < 2 and self.share < 1:
            return False
        if self.margin is None:
            return self.share >= min(share + margin, _MOST_WORDS)
        return self.margin >= 0 and self.share >= share and self.margin + self.share / 4 >= margin


def measure(candidate: Candidate, ranking: Ranking, *, few_entries: int = _FEW_ENTRIES) -> Match:
    topic = set(filter(is_topical, ranking.query.terms))
    words = topic.intersection(candidate.term_scores)
    counts, size = ranking.statistics.counts, ranking.statistics.size
    names = {
        term
        for term in words & ranking.query.leading_terms
        if term.startswith(EXACT)
        and is_distinctive(term)
        and counts[term] <= max(few_entries, _FEW_SHARE * size)
    }
    return Match(
        names=frozenset(names),
        words=frozenset(words),
        share=len(words) / (len(topic) or 1),
        margin=None if candidate.cosine is None else candidate.cosine - ranking.threshold,
    )
