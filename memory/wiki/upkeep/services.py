"""Give a page an owner and a date for review, record reviews, and dismiss marks."""

from datetime import date, timedelta

from django.contrib.auth.models import Group, User
from django.db.models import Q
from django.utils import timezone

from brains import audit
from brains.access import role_in
from brains.core.actors import Actor
from brains.core.errors import NotFound, invalid_argument
from brains.models import Brain, Role
from memory.models import Page, Upkeep
from memory.wiki.locks import lock_live_page
from memory.wiki.upkeep import schemas
from memory.wiki.upkeep.selectors import describe_upkeep


def assign_page(actor: Actor, payload: schemas.AssignPageInput) -> schemas.UpkeepOutput:
    page = lock_live_page(actor, payload.id)
    upkeep, given = _upkeep_of(page), payload.model_fields_set
    if "owner" in given and payload.owner != (upkeep.owner and upkeep.owner.username):
        upkeep.owner = _writer_named(actor, payload.owner) if payload.owner else None
    if "review_on" in given:
        upkeep.review_on = payload.review_on
    if "review_every" in given:
        upkeep.review_every = payload.review_every
    upkeep.review_on = upkeep.review_on or _next_review(upkeep)
    upkeep.save()
    audit.record(actor, "page.assign", page, user=upkeep.owner_id)
    return describe_upkeep(page)


def review_page(actor: Actor, payload: schemas.ReviewPageInput) -> schemas.UpkeepOutput:
    """Record a review, and set the date of the next. Marks stay: each is mended or dismissed."""
    page = lock_live_page(actor, payload.id)
    upkeep = _upkeep_of(page)
    upkeep.reviewed_at, upkeep.reviewed_by = timezone.now(), actor.user
    upkeep.review_on = _next_review(upkeep)
    upkeep.save()
    audit.record(actor, "page.review", page, revision=page.source.version)
    return describe_upkeep(page)


def dismiss_mark(actor: Actor, payload: schemas.DismissMarkInput) -> schemas.UpkeepOutput:
    """Take a mark off a page, and keep its cause from marking that page again."""
    page = lock_live_page(actor, payload.id)
    upkeep = _upkeep_of(page)
    if payload.mark not in upkeep.dismissed:
        marks = page.marks.filter(Q(removal=payload.mark) | Q(claim=payload.mark))
        if not marks.exists():
            raise NotFound("This page has no such mark. It may have cleared: read the page again.")
        marks.delete()
        upkeep.dismissed.append(payload.mark)
        upkeep.save(update_fields=["dismissed"])
        audit.record(actor, "page.dismiss", page, mark=payload.mark)
    return describe_upkeep(page)


def end_ownership(by: User | None, holder: User | Group, brain: Brain) -> None:
    """Take their pages from a user who has left the Brain. ACCESS_ENDERS names this function."""
    if isinstance(holder, User):
        owned = Upkeep.objects.filter(owner=holder, page__brain=brain)
        for upkeep in owned.select_related("page__brain"):
            audit.record_by(by, "page.assign", upkeep.page, user=None)
        owned.update(owner=None)


def _upkeep_of(page: Page) -> Upkeep:
    return Upkeep.objects.select_for_update().get_or_create(page=page)[0]


def _next_review(upkeep: Upkeep) -> date | None:
    return timezone.localdate() + timedelta(upkeep.review_every) if upkeep.review_every else None


def _writer_named(actor: Actor, username: str) -> User:
    user = User.objects.filter(username=username).first()
    role = role_in(user, actor.brain) if user else None
    if user is None or role is None or role.rank < Role.WRITER.rank:
        raise invalid_argument(
            "owner", "Name a writer or a manager of this Brain, who can edit the page."
        )
    return user
