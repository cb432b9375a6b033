"""Take back a review decision, using the states that `claims.journal` recorded for it."""

from django.db.models import QuerySet
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import NotFound, StateConflict
from memory.access import visible_claims
from memory.claims.evidence import Verdict, evidence_of
from memory.claims.journal import COLUMNS, ClaimState
from memory.claims.recording import queue_judgement
from memory.claims.revising import add_conflicts, lock_claims, revise, update_timeline
from memory.claims.selectors import describe_claim
from memory.curation import schemas
from memory.models import RECALLED, Anchor, Change, Citation, Claim, Decision, ReasonCode

_UNDONE = Verdict(Claim.Status.FORGOTTEN, "The decision that made it was undone.")


def undo(actor: Actor, payload: schemas.UndoInput) -> schemas.CuratedOutput:
    lock_claims(*actor.readable_brain_ids)
    decision = _find_decision(actor, payload)
    changes = list(decision.changes.all())
    claims = visible_claims(actor).in_bulk([change.claim_id for change in changes])
    pairs = [
        (change, _require_unchanged(change, claims.get(change.claim_id))) for change in changes
    ]
    for change, claim in pairs:
        if change.before is None:
            _forget_created(actor, claim)
        else:
            _restore_state(actor, claim, ClaimState(**change.before), ClaimState(**change.after))
    # Only now is every claim back in its earlier status.
    for change, claim in pairs:
        if change.before is not None:
            _restore_relations(claim, ClaimState(**change.before))
    for _, claim in pairs:
        claim.refresh_from_db()
        audit.record(actor, "memory.undo", claim, undid=decision.action, revision=claim.revision)
    decision.undone_at = timezone.now()
    decision.save(update_fields=["undone_at"])
    return schemas.CuratedOutput(items=[describe_claim(claim) for _, claim in pairs])


def own_decisions(actor: Actor) -> QuerySet[Decision]:
    return Decision.objects.filter(brain=actor.brain, user=actor.user).order_by("-created_at")


def _find_decision(actor: Actor, payload: schemas.UndoInput) -> Decision:
    wanted = {"pk": payload.decision} if payload.decision else {"undone_at": None}
    decision = own_decisions(actor).filter(**wanted).first()
    if decision is None:
        raise NotFound("You have no such decision to undo here. memory.review lists your latest.")
    if decision.undone_at:
        raise StateConflict("That decision has already been undone.")
    if not decision.is_reversible:
        raise StateConflict(
            "That correction confirmed a claim that was waiting, and cannot be undone. "
            "Correct or withdraw that claim instead."
        )
    return decision


def _require_unchanged(change: Change, claim: Claim | None) -> Claim:
    if claim is None:
        raise StateConflict(
            "That cannot be undone: a claim that it changed is erased or hidden from you."
        )
    if claim.revision != change.revision:
        raise StateConflict(
            f"That cannot be undone: “{claim.text[:60]}” has changed since, and is now "
            f"{claim.status}. Open the claim and decide again."
        )
    return claim


def _forget_created(actor: Actor, claim: Claim) -> None:
    # A forgotten value still ends the one before it, which this one must not.
    claim.subject = claim.predicate = claim.value = ""
    revise(claim, _UNDONE, "undone", user=actor.user)


def _restore_state(actor: Actor, claim: Claim, before: ClaimState, after: ClaimState) -> None:
    # Only what the decision changed: a restatement since then is kept.
    for name in COLUMNS:
        if getattr(before, name) != getattr(after, name):
            setattr(claim, name, getattr(before, name))
    if claim.superseded_by_id and not Claim.objects.filter(pk=claim.superseded_by_id).exists():
        claim.superseded_by = None
    Anchor.objects.filter(pk__in=before.gone_anchors).update(is_dismissed=False)
    claim.feedback.filter(pk__in=before.disputes).update(is_dismissed=False)
    moved = set(before.repetitions) - set(after.repetitions)
    Citation.objects.filter(pk__in=moved).update(claim=claim, is_repetition=True)
    earlier = claim.revisions.get(number=before.revision)
    revise(claim, Verdict.of(earlier), "undone", user=actor.user)
    # It is as the previous decision left it, so that one can be undone next.
    Change.objects.filter(claim=claim, revision=before.revision).update(revision=claim.revision)


def _restore_relations(claim: Claim, before: ClaimState) -> None:
    """Restore the claim's conflicts, and its place among values that arrived meanwhile."""
    claim.refresh_from_db()
    parties = Claim.objects.filter(pk__in={pk for pair in before.conflicts for pk in pair})
    current = {party.pk for party in parties if party.is_current}
    add_conflicts(pair for pair in before.conflicts if current.issuperset(pair))
    if claim.status in RECALLED:
        update_timeline(claim)
    elif claim.reason_code == ReasonCode.AWAITING_JUDGEMENT:
        queue_judgement(claim, evidence_of(claim))
