"""Read the marks that say a wiki page may be outdated, and word their reasons."""

from collections import defaultdict
from collections.abc import Collection
from uuid import UUID

from django.db.models import F, Q, QuerySet

from memory.links import short_id
from memory.models import Claim, Mark

_CLAIM_CHARACTERS = 200
_REASONS_RECALLED = 3
_ELSEWHERE = "Another part of this page may be outdated. page.inspect says why."


def standing_marks() -> QuerySet[Mark]:
    """Select the marks that count now. Whoever may read a mark's page may read its claim."""
    is_everyones = Q(claim__status=Claim.Status.ACTIVE, claim__branch="")
    return Mark.objects.filter(
        Q(claim=None) | is_everyones, passage__source=F("page__source"), page__deleted_at=None
    )


def reason_for(mark: Mark) -> str:
    if mark.claim:
        text = " ".join(mark.claim.text.split())
        ellipsis = "…" * (len(text) > _CLAIM_CHARACTERS)
        return f"A newer claim says: “{text[:_CLAIM_CHARACTERS]}{ellipsis}”"
    removal = mark.removal
    assert removal is not None
    if removal.symbol:
        return f"`{removal.symbol}` is no longer defined in `{removal.path}`."
    if removal.moved_to:
        return f"`{removal.path}` has moved to `{removal.moved_to}`."
    return f"`{removal.path}` has been removed."


def marks_by_source(source_ids: Collection[UUID]) -> dict[UUID, list[Mark]]:
    """Return the marks of the pages whose newest revisions these are."""
    found: dict[UUID, list[Mark]] = defaultdict(list)
    if not source_ids:
        return found
    marks = standing_marks().filter(page__source__in=source_ids).order_by("line", "pk")
    for mark in marks.select_related("page", "removal__tree__repository", "claim__brain"):
        found[mark.page.source_id].append(mark)
    return found


def fields_for_passage(passage_id: int, marks: list[Mark]) -> dict[str, object]:
    """Return what a recalled passage says of its page's marks."""
    reasons = [
        reason_for(mark) + (f" ({short_id(mark.cause)})" if mark.claim_id else "")
        for mark in marks
        if mark.passage_id == passage_id
    ]
    if not reasons:
        return {"page_marks": [_ELSEWHERE]}
    return {"possibly_outdated": True, "page_marks": reasons[:_REASONS_RECALLED]}
