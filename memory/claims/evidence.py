"""Finding the passage that a quote comes from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from memory.models import Citation, Claim, Origin, Passage

_CANDIDATES = 200


@dataclass(frozen=True)
class Evidence:
    quote: str
    passage: Passage | None

    def cite(self, claim: Claim) -> Citation:
        citation = Citation(claim=claim, quote=self.quote)
        if passage := self.passage:
            citation.source, citation.passage = passage.source, passage
            citation.ref = passage.ref or passage.source.ref
            citation.kind, citation.origin = passage.kind, passage.origin
            citation.succeeded = passage.succeeded
            citation.at = passage.at or passage.source.created_at
        return citation


def locate(quote: str, passages: QuerySet[Passage]) -> Evidence:
    """Look for the quote in the database, newest passage first."""
    longest_words = sorted(set(quote.split()), key=len)[-3:]
    for word in longest_words:
        passages = passages.filter(text__contains=word)
    return locate_among(quote, passages.select_related("source").order_by("-pk")[:_CANDIDATES])


def locate_among(quote: str, passages: Iterable[Passage]) -> Evidence:
    """Only white space may differ from the passage, whose own spelling is what gets stored."""
    pattern = re.compile(r"\s+".join(re.escape(word) for word in quote.split()))
    found = [Evidence(match[0], p) for p in passages if (match := pattern.search(p.text))]
    return min(found, key=_preference, default=Evidence(quote, None))


def _preference(evidence: Evidence) -> int:
    assert evidence.passage is not None
    origin = Origin(evidence.passage.origin)
    # An agent that repeats a fetched page does not make the words its own.
    return 0 if origin.is_trusted else 1 if origin is Origin.OUTSIDE else 2
