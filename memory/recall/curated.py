"""Raw text must not undo curation, so a span that only retired claims cite is not recalled."""

import re
from itertools import groupby

from memory.models import RECALLED, Passage

_GAP = "[…]"


def recallable_text(passage: Passage) -> str:
    """The passage without those spans, or nothing if no word is left."""
    text = passage.text
    is_cut = [False] * len(text)
    # Live citations go last, so that they win where quotes overlap.
    for citation in sorted(passage.citations.all(), key=lambda c: c.claim.status in RECALLED):
        is_retired = citation.claim.status not in RECALLED
        for span in re.finditer(re.escape(citation.quote), text):
            is_cut[span.start() : span.end()] = [is_retired] * len(span[0])
    if not any(is_cut):
        return text
    runs = groupby(zip(is_cut, text, strict=True), key=lambda pair: pair[0])
    left = "".join(_GAP if cut else "".join(char for _, char in run) for cut, run in runs)
    return left if re.search(r"\w", left) else ""
