"""Measure whether a candidate matches a prompt strongly enough to be delivered unasked."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from memory.language.terms import EXACT, is_topical
from memory.search.candidates import Candidate
from memory.search.channels import is_distinctive
from memory.search.corpus import Corpus
from memory.search.ranking import Ranking, Search, rank_shortlist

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


Rule = Callable[[Match], bool]


def find_strong(
    corpus: Corpus,
    search: Search,
    listed: Ranking,
    rules: Mapping[Candidate, Rule],
    *,
    few_entries: int = _FEW_ENTRIES,
) -> tuple[Ranking, dict[Candidate, Match]]:
    """Return the ranking, and the candidates that meet their rules, best first.

    If none would even with a perfect likeness in meaning, nothing is embedded or ranked.
    """
    topic = frozenset(filter(is_topical, listed.query.terms))
    by_words = {each: _by_words(each, listed, topic, few_entries) for each in rules}
    if not any(rules[each](match) for each, match in by_words.items()):
        return listed, {}
    ranking, strong = rank_shortlist(corpus, search, listed), {}
    for each in ranking.candidates:
        if each in rules and not each.cut:
            margin = None if each.cosine is None else each.cosine - ranking.threshold
            if rules[each](match := replace(by_words[each], margin=margin)):
                strong[each] = match
    return ranking, strong


def _by_words(
    candidate: Candidate, listed: Ranking, topic: frozenset[str], few_entries: int
) -> Match:
    """Measure the words that it shares, and assume the best of its meaning."""
    words = topic.intersection(candidate.term_scores)
    counts, size = listed.statistics.counts, listed.statistics.size
    names = frozenset(
        term
        for term in words & listed.query.leading_terms
        if term.startswith(EXACT)
        and is_distinctive(term)
        and counts[term] <= max(few_entries, _FEW_SHARE * size)
    )
    return Match(names, words, share=len(words) / (len(topic) or 1), margin=math.inf)
