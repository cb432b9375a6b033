"""A second person's decision on a revision with scripts. Only `approve` makes one live."""

from django.db.models import Exists, OuterRef, QuerySet

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import Forbidden, StateConflict
from skills import revisions, schemas
from skills.access import access_revision, latest_revisions, lock_skill, require_scripts_allowed
from skills.models import Review, Revision
from skills.schemas import Approval


def approve(actor: Actor, payload: schemas.ApproveSkillInput) -> schemas.SkillOutput:
    skill = lock_skill(actor, payload.name)
    revision = access_revision(skill, payload.revision)
    if payload.digest != revision.digest:
        raise StateConflict(
            f"That is not the digest of revision {revision.number}. Read its files again."
        )
    if not _is_undecided(revision, Approval.APPROVED):
        return schemas.SkillOutput.model_validate(revision)
    if reason := why_not_second_person(actor, revision):
        raise Forbidden(reason, audited_on=skill)
    require_scripts_allowed(actor.brain)
    name = revisions.name_in(revision)
    revisions.require_free_name(skill, name)
    revisions.checked_again(revision, name=name)
    skill.name, skill.live = name, revision.number
    skill.save(update_fields=["name", "live"])
    _record(actor, revision, Review.Verdict.APPROVED, "skills.approve")
    return schemas.SkillOutput.model_validate(revision)


def reject(actor: Actor, payload: schemas.RejectInput) -> schemas.SkillOutput:
    revision = access_revision(lock_skill(actor, payload.name), payload.revision)
    if _is_undecided(revision, Approval.REJECTED):
        _record(actor, revision, Review.Verdict.REJECTED, "skills.reject")
    return schemas.SkillOutput.model_validate(revision)


def void_approval(revision: Revision) -> None:
    """Take a revision out of use for good, because one person has changed its files."""
    skill = revision.skill
    void = {"verdict": Review.Verdict.VOID, "reviewer": None}
    skill.reviews.update_or_create(revision=revision.number, defaults=void)
    if skill.live == revision.number:
        skill.live = 0
        skill.save(update_fields=["live"])


def why_not_second_person(actor: Actor, revision: Revision) -> str | None:
    """Return why the actor may not approve this revision, or None if they may.

    A colleague's edit, rename or rollback carries scripts along unread, so whoever first published
    one that nobody has approved is its author too.
    """
    if revision.author_id == actor.user.pk:
        return "You published this revision, so another manager has to approve it."
    skill = revision.skill
    earlier = skill.revisions.filter(has_scripts=True, number__lt=revision.number)
    approved = set(
        skill.reviews.filter(verdict=Review.Verdict.APPROVED).values_list("revision", flat=True)
    )
    authors: dict[str, int | None] = {}
    rows = earlier.order_by("number").values_list("number", "author", "checksums")
    for number, author, checksums in rows:
        for checksum in checksums.values():
            authors[checksum] = None if number in approved else authors.get(checksum, author)
    own = [path for path, each in revision.checksums.items() if authors.get(each) == actor.user.pk]
    if own:
        return (
            f"You first published {', '.join(sorted(own)[:5])}, which nobody has approved. Ask a "
            "third manager, or roll back to your own revision for its approval first."
        )
    return None


def approval_of(revision: Revision) -> Approval | None:
    review = revision.skill.reviews.filter(revision=revision.number).first()
    return approval_from(revision, review.verdict if review else None)


def approval_from(revision: Revision, verdict: str | None) -> Approval | None:
    """Return where a revision stands, given its review's verdict. Text needs no approval."""
    if not revision.has_scripts:
        return None
    if verdict:
        return Approval(verdict)
    is_latest = revision.number == revision.skill.revision
    return Approval.WAITING if is_latest else Approval.SUPERSEDED


def reviews_of_row() -> QuerySet[Review]:
    """Return a subquery for the review of the outer query's revision."""
    return Review.objects.filter(skill=OuterRef("skill"), revision=OuterRef("number"))


def count_waiting(actor: Actor) -> int:
    """Return how many of other people's revisions wait for a manager."""
    if not actor.can_manage:
        return 0
    others = latest_revisions(actor).filter(has_scripts=True).exclude(author=actor.user)
    return others.exclude(Exists(reviews_of_row())).count()


def _is_undecided(revision: Revision, wanted: Approval) -> bool:
    """Return whether it waits. Raise if it neither waits nor has the wanted verdict already."""
    approval = approval_of(revision)
    if approval in (Approval.WAITING, wanted):
        return approval is Approval.WAITING
    state = approval or "text only"
    raise StateConflict(
        f"Revision {revision.number} does not wait for approval: it is {state}. Open the skill's "
        "page to see its latest revision."
    )


def _record(actor: Actor, revision: Revision, verdict: Review.Verdict, action: str) -> None:
    revision.skill.reviews.create(revision=revision.number, verdict=verdict, reviewer=actor.user)
    audit.record(actor, action, revision.skill, revision=revision.number)
