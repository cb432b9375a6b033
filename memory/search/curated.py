"""Cut from raw text what only repeats an ended claim, so that recall does not undo curation.

A person's document or page is never cut: a wrong claim may quote a true sentence.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from brains.core.actors import Actor
from memory.language.reversals import repeats
from memory.language.sentences import sentences
from memory.language.terms import terms_of
from memory.models import ENDED, RECALLED, Claim, Origin, Passage, ReasonCode, Source
from memory.search.sql import fetch

_GAP = "[…]"
# A sentence that repeats a claim has at least this share of its terms.
_SHARE_OF_TERMS = 0.75
# Of the ended claims, only those count that were the team's, the user's own, or withdrawn.
_ENDED_CLAIMS = f"""
    SELECT text, terms, (SELECT key FROM brains_repository WHERE id = repository_id)
    FROM memory_claim
    WHERE terms && %s::text[] AND brain_id = ANY(%s::bigint[])
        AND status IN ({", ".join(f"'{status}'" for status in ENDED)})
        AND (trusted_at IS NOT NULL OR author_id = %s OR status = '{Claim.Status.WITHDRAWN}')
        AND kind <> '{Claim.Kind.HANDOVER}' AND reason_code <> '{ReasonCode.RESTATEMENT}'
"""


def recallable_text(passage: Passage) -> str:
    """Return the passage without what only ended claims cite, or nothing if no word is left."""
    if passage.origin == Origin.DOCUMENT:
        return passage.text
    hiding = (*ENDED, Claim.Status.HELD) if passage.source.kind == Source.Kind.SESSION else ENDED
    citations = passage.citations.all()
    return without_quotes(
        passage.text,
        [citation.quote for citation in citations if citation.claim.status in hiding],
        keep=[c.quote for c in citations if c.claim.status in RECALLED and not c.is_corrected],
    )


def without_ended_claims(actor: Actor, texts: Sequence[tuple[str, str | None]]) -> list[str]:
    """Cut the sentences that repeat an ended claim uncited. Each text comes with its repository."""
    terms = [set(terms_of(text)) for text, _ in texts]
    ended = _ended_claims(actor, set().union(*terms)) if texts else []
    left = []
    for (text, repository), own in zip(texts, terms, strict=True):
        near = [
            claim
            for claim, words, place in ended
            if len(own.intersection(words)) >= _SHARE_OF_TERMS * len(words)
            and (place == repository or not (place and repository))
        ]
        parts = sentences(text) if near else []
        left.append(without_quotes(text, [s for s in parts if any(repeats(s, c) for c in near)]))
    return left


def _ended_claims(actor: Actor, terms: set[str]) -> list[tuple[str, list[str], str | None]]:
    """Return the text, terms and repository of each ended claim that has one of these terms."""
    return fetch(_ENDED_CLAIMS, [list(terms), actor.readable_brain_ids, actor.user.pk])


def without_quotes(text: str, quotes: Iterable[str], *, keep: Iterable[str] = ()) -> str:
    """Replace the quotes with a gap mark, except where they overlap one to keep."""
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
