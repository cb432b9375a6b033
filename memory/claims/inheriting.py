"""What a correction keeps of the claim that it replaces."""

from memory.claims.anchoring import add_anchors
from memory.language.comparison import contradicts
from memory.language.specifics import missing_from
from memory.models import Citation, Claim, Origin
from memory.recall import indexing


def inherit_roots(correction: Claim, old: Claim) -> None:
    """Copy the old claim's evidence and anchors, and mark the quotes that say what was corrected.

    They count as repetitions, because the correction rests on its own author's word.
    """
    changed = missing_from(correction.text, old.text)
    is_reversed = contradicts(old.text, correction.text)
    copies: dict[int | None, Citation] = {}
    for citation in old.citations.filter(source__isnull=False).exclude(origin=Origin.OUTSIDE):
        copies[citation.pk] = citation
        citation.pk, citation.claim, citation.is_repetition = None, correction, True
        holds_old_detail = any(not missing_from(citation.quote, f"`{each}`") for each in changed)
        is_prose = citation.origin != Origin.LOCAL
        citation.is_corrected |= is_prose and (is_reversed or holds_old_detail)
    Citation.objects.bulk_create(copies.values())
    anchors = list(old.anchors.filter(is_gone=False))
    for anchor in anchors:
        anchor.pk, anchor.citation = None, copies.get(anchor.citation_id)
    add_anchors(correction, anchors)
    indexing.index_claim(correction)
