"""Recording that a claim was opened, and what its readers say of it."""

from collections.abc import Collection
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from brains import audit
from brains.actors import Actor
from memory.access import access_claim, visible_claims
from memory.claims.revising import lock_claims
from memory.claims.schemas import ClaimOutput
from memory.claims.selectors import describe_claim
from memory.models import Claim, Feedback, Use
from memory.usage.schemas import FeedbackInput


def give_feedback(actor: Actor, payload: FeedbackInput) -> ClaimOutput:
    """Store the user's verdict in place of their earlier one. The claim keeps its status."""
    lock_claims(*actor.readable_brain_ids)
    claim = access_claim(actor, payload.id)
    said = {"verdict": payload.verdict, "reason": payload.reason or ""}
    # Saying the same again does not bring back what a reviewer has dismissed.
    is_dismissed = claim.feedback.filter(user=actor.user, is_dismissed=True, **said).exists()
    Feedback.objects.update_or_create(
        claim=claim,
        user=actor.user,
        defaults={
            **said,
            "task_id": actor.task_scope.task_id if actor.task_scope else None,
            "by_agent": actor.is_agent,
            "is_dismissed": is_dismissed,
            "created_at": timezone.now(),
        },
    )
    if payload.verdict == Feedback.Verdict.HELPED:
        record_use(actor, [claim.pk], opened=False)
    audit.record(actor, "memory.feedback", claim, verdict=payload.verdict.value)
    return describe_claim(claim)


@transaction.atomic
def record_use(actor: Actor, claim_ids: Collection[UUID], *, opened: bool) -> None:
    """Count a use of each claim: once for a task, or without one, once for a user and day."""
    # Other writers save a claim's whole row, and would put the old count back.
    lock_claims(*actor.readable_brain_ids)
    now, scope = timezone.now(), actor.task_scope
    key = str(scope.task_id) if scope else f"{actor.user.pk}:{now.date()}"
    claims = visible_claims(actor).filter(pk__in=claim_ids)
    first_uses = list(claims.exclude(uses__key=key).values_list("pk", flat=True))
    Use.objects.bulk_create(Use(claim_id=claim_id, key=key) for claim_id in first_uses)
    Claim.objects.filter(pk__in=first_uses).update(use_count=F("use_count") + 1)
    claims.update(last_needed_at=now)
    if opened:
        Use.objects.filter(claim__in=claims, key=key).update(opened_at=now)
