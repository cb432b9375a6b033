"""Read a page's owner, review and marks, and list the pages that need attention."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from brains.access import visible_brains
from brains.core.actors import Actor
from brains.models import Role
from memory.access import visible_pages
from memory.links import link_to
from memory.models import Mark, Page, Upkeep
from memory.recall.marks import marks_by_source, reason_for, standing_marks
from memory.wiki import markup
from memory.wiki.markup.headings import Heading
from memory.wiki.members import members_of
from memory.wiki.upkeep import schemas


def describe_upkeep(page: Page) -> schemas.UpkeepOutput:
    stored = Upkeep.objects.filter(page=page).select_related("owner", "reviewed_by").first()
    upkeep = stored or Upkeep()
    by_cause: dict[UUID, list[Mark]] = defaultdict(list)
    for mark in marks_by_source([page.source_id])[page.source_id]:
        by_cause[mark.cause].append(mark)
    headings = markup.headings_in(page.source.page_revision.text) if by_cause else []
    return schemas.UpkeepOutput(
        owner=_owner_of(upkeep),
        review_on=upkeep.review_on,
        review_every=upkeep.review_every,
        is_review_due=upkeep.is_review_due,
        reviewed_at=upkeep.reviewed_at,
        reviewed_by=upkeep.reviewed_by.username if upkeep.reviewed_by else None,
        marks=[_describe_marks(marks, headings) for marks in by_cause.values()],
    )


def list_attention(
    actor: Actor, payload: schemas.ListAttentionInput
) -> schemas.AttentionListOutput:
    pages = visible_pages(actor)
    if payload.mine:
        pages = pages.filter(upkeep__owner=actor.user)
    needy, end = _marked_or_due(pages), payload.start + payload.limit
    ordered = needy.order_by(F("upkeep__review_on").asc(nulls_last=True), "slug", "pk")
    shown = list(ordered.select_related("brain", "source", "upkeep__owner")[payload.start : end])
    marks, total = marks_by_source([page.source_id for page in shown]), needy.count()
    items = [
        schemas.AttentionOutput(
            id=page.pk,
            title=page.source.title,
            url=link_to(page),
            brain=page.brain.slug,
            brain_name=page.brain.name,
            owner=_owner_of(page.upkeep),
            review_on=page.upkeep.review_on,
            is_review_due=page.upkeep.is_review_due,
            reasons=list(dict.fromkeys(map(reason_for, marks[page.source_id]))),
        )
        for page in shown
    ]
    return schemas.AttentionListOutput(items=items, total=total, next=end if end < total else None)


def owned_pages_needing_attention(user: User) -> QuerySet[Page]:
    """Select the user's pages, in any Brain, that are marked or due for review."""
    return _marked_or_due(Page.objects.filter(upkeep__owner=user, brain__in=visible_brains(user)))


def possible_owners(actor: Actor) -> list[str]:
    """Return the names of the actor and of those who hold a role that lets them edit pages."""
    writers = members_of(actor.brain, Role.WRITER) | User.objects.filter(pk=actor.user.pk)
    return list(writers.order_by("username").values_list("username", flat=True))


def _marked_or_due(pages: QuerySet[Page]) -> QuerySet[Page]:
    is_due = Q(upkeep__review_on__lte=timezone.localdate())
    is_marked = Exists(standing_marks().filter(page=OuterRef("pk")))
    return pages.filter(is_due | is_marked, deleted_at=None)


def _owner_of(upkeep: Upkeep) -> str | None:
    return upkeep.owner.username if upkeep.owner and upkeep.owner.is_active else None


def _describe_marks(marks: Sequence[Mark], headings: Sequence[Heading]) -> schemas.MarkOutput:
    """Describe the marks that have one cause as one, with each of their places."""
    first, places = marks[0], [_place_of(mark, headings) for mark in marks]
    shared = {"id": first.cause, "reason": reason_for(first), "places": places}
    if first.claim:
        return schemas.MarkOutput(**shared, kind="claim", claim_url=link_to(first.claim))
    assert first.removal is not None
    return schemas.MarkOutput(
        **shared,
        kind="symbol" if first.removal.symbol else "file",
        moved_to=first.removal.moved_to or None,
        repository=str(first.removal.tree),
        commit=first.removal.commit or None,
    )


def _place_of(mark: Mark, headings: Sequence[Heading]) -> schemas.PlaceOutput:
    heading = markup.heading_at(headings, mark.line)
    return schemas.PlaceOutput(
        line=mark.line,
        quote=mark.quote,
        heading=heading.text if heading else None,
        anchor=heading.anchor if heading else None,
    )
