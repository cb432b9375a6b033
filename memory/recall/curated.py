"""Raw text must not undo curation, so a span that only retired claims cite is not recalled."""

import re
from collections.abc import Iterable
from itertools import groupby

from memory.models import RECALLED, Passage

_GAP = "[…]"


def recallable_text(passage: Passage) -> str:
    """The passage without those spans, or nothing if no word is left."""
    citations = passage.citations.all()
    return without_quotes(
        passage.text,
        [citation.quote for citation in citations if citation.claim.status not in RECALLED],
        keep=[citation.quote for citation in citations if citation.claim.status in RECALLED],
    )


def without_quotes(text: str, quotes: Iterable[str], *, keep: Iterable[str] = ()) -> str:
    """Where quotes overlap, those to keep win."""
    is_cut = [False] * len(text)
    for group, cuts in ((quotes, True), (keep, False)):
        for quote in group:
            for span in re.finditer(re.escape(quote), text):
                is_cut[span.start() : span.end()] = [cuts] * len(span[0])
    if not any(is_cut):
        return text
    runs = groupby(zip(is_cut, text, strict=True), key=lambda pair: pair[0])
    left = "".join(_GAP if cut else "".join(char for _, char in run) for cut, run in runs)
    return left if re.search(r"\w", left) else ""
