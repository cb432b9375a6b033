"""Which claim supersedes which. Event time decides, whatever order they arrived in."""

from datetime import datetime
from uuid import uuid4

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from memory.claims import journal
from memory.claims.predicates import find_predicate
from memory.claims.revising import revise
from memory.claims.verdicts import ACTIVE, Verdict
from memory.models import RECALLED, Claim, ReasonCode


def supersede(
    old: Claim,
    new: Claim,
    reason: str,
    *,
    code: ReasonCode = ReasonCode.REPLACED,
    user: User | None = None,
) -> None:
    old.superseded_by, old.valid_until = new, max(old.valid_from, new.valid_from)
    revise(old, Verdict(Claim.Status.SUPERSEDED, reason, code), "superseded", user=user)


def settle_timeline(claim: Claim) -> None:
    """End each value of the claim's subject and predicate where the next one begins."""
    # A value that was forgotten still ended the one before it.
    statuses = [*RECALLED, Claim.Status.SUPERSEDED, Claim.Status.FORGOTTEN]
    stored = _same_slot(claim).filter(status__in=statuses).order_by("valid_from", "created_at")
    values = [claim if value.pk == claim.pk else value for value in stored]
    for index, value in enumerate(values):
        successor = next((later for later in values[index + 1 :] if _outranks(later, value)), None)
        if (
            successor
            and value.status != Claim.Status.FORGOTTEN
            and _outlasts(value, successor.valid_from)
        ):
            resumed = (
                _resume(value)
                if value.restated_at and value.restated_at > successor.valid_from
                else None
            )
            supersede(value, successor, "A later value replaced it.", code=ReasonCode.LATER_VALUE)
            if resumed:
                settle_timeline(claim)
                return


def _resume(value: Claim) -> Claim:
    """It was restated after the value that now interrupts it, so it holds again from then."""
    assert value.restated_at is not None
    journal.note(value)
    resumed = Claim.objects.get(pk=value.pk)
    resumed.pk, resumed._state.adding, resumed.revision = uuid4(), True, 0
    resumed.valid_from, resumed.restated_at, value.restated_at = value.restated_at, None, None
    revise(resumed, Verdict.of(value), "recorded")
    value.citations.filter(is_repetition=True).update(claim=resumed, is_repetition=False)
    return resumed


def release_predecessors(claim: Claim) -> None:
    """A claim that has been rejected replaces nothing."""
    for old in claim.superseded.filter(status=Claim.Status.SUPERSEDED):
        reinstate(old, "The claim that replaced it was rejected.")


def reinstate(old: Claim, reason: str) -> None:
    """Bring back a claim that has lost its successor."""
    verdict = last_standing(old)
    if old.reason_code != ReasonCode.LATER_VALUE:
        # Somebody thought it wrong, so it does not return to recall unseen.
        verdict = Verdict(Claim.Status.HELD, reason, ReasonCode.REPLACEMENT_REJECTED)
    old.superseded_by = old.valid_until = None
    revise(old, verdict, "reinstated")
    settle_timeline(old)


def last_standing(claim: Claim) -> Verdict:
    """The status that it had before it became history."""
    revision = claim.revisions.filter(status__in=[*RECALLED, Claim.Status.HELD]).last()
    return Verdict.of(revision) if revision else ACTIVE


def rivals_at_its_time(claim: Claim) -> QuerySet[Claim]:
    active = _same_slot(claim).filter(status=Claim.Status.ACTIVE, valid_from__lte=claim.valid_from)
    return active.exclude(Q(value__iexact=claim.value) | Q(pk=claim.pk))


def _same_slot(claim: Claim) -> QuerySet[Claim]:
    predicate = find_predicate(claim.brain, claim.predicate) if claim.predicate else None
    if predicate is None or predicate.multi_valued:
        return Claim.objects.none()
    return Claim.objects.filter(
        brain=claim.brain_id,
        subject=claim.subject,
        predicate=claim.predicate,
        repository=claim.repository_id,
        environment=claim.environment,
        folder=claim.folder,
        branch=claim.branch,
    )


def _outranks(new: Claim, old: Claim) -> bool:
    if new.trusted_at:
        return not new.conflicts.filter(other=old).exists()
    was_held = (
        new.status == Claim.Status.FORGOTTEN and last_standing(new).status == Claim.Status.HELD
    )
    is_own = new.author_id == old.author_id and (not old.trusted_at or new.brain.is_personal)
    return is_own and not was_held


def _outlasts(claim: Claim, moment: datetime) -> bool:
    return claim.valid_until is None or claim.valid_until > moment
