"""A quote, and the passage that it comes from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from memory.language.sentences import sentences_around, without_pasted_text
from memory.models import Citation, Claim, Origin, Passage

_CANDIDATES = 200
_TRUSTED = (Origin.USER, Origin.DOCUMENT, Origin.LOCAL)
_MARKUP = r"[*`]{0,3}"
_QUOTATION_MARKS = "'\"\u2018\u2019\u201c\u201d"
_PROSE = (Passage.Kind.TEXT, Passage.Kind.TURN, Passage.Kind.PROMPT, Passage.Kind.REPLY)


@dataclass(frozen=True)
class Evidence:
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
    def is_pasted(self) -> bool:
        """Whether it stands in a prompt, but in a part that its user did not write."""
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
        """What the quote vouches for: its whole sentences, or the whole of a command or edit."""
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
    untrusted = [item for item in found if not (item.origin and item.origin.is_trusted)]
    first = min(untrusted, key=_position, default=Evidence(quote, None))
    trusted = (item for origin in _TRUSTED for item in found if item.origin is origin)
    return next(trusted, first)


def _position(evidence: Evidence) -> int:
    return (evidence.passage and evidence.passage.pk) or 0
