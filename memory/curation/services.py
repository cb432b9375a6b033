"""What reviewers decide about claims and how they undo it, and what authors may forget."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor, Right
from brains.core.errors import Forbidden, NotFound, StateConflict
from brains.models import Device
from memory.access import access_claim, visible_claims
from memory.claims import revising
from memory.claims.anchors import add_anchors
from memory.claims.contributing import draft_by
from memory.claims.evidence import Verdict, evidence_of
from memory.claims.journal import COLUMNS, ClaimState, track, undoable
from memory.claims.predicates import find_predicate
from memory.claims.recording import apply_replacement, queue_judgement, record_claim
from memory.claims.revising import lock_claims, revise, supersede
from memory.claims.schemas import ClaimOutput
from memory.claims.selectors import describe_claim
from memory.curation import schemas
from memory.curation.selectors import own_decisions
from memory.language.comparison import contradicts, value_after
from memory.language.specifics import missing_from
from memory.models import RECALLED, Anchor, Change, Citation, Claim, Decision, Origin, ReasonCode
from memory.models.usage import open_disputes
from memory.search import index

_HELD, _WITHDRAWN = Claim.Status.HELD, Claim.Status.WITHDRAWN
_UNDONE = Verdict(Claim.Status.FORGOTTEN, "The decision that made it was undone.")


def accept(actor: Actor, payload: schemas.AcceptInput) -> ClaimOutput:
    """Make a claim active, and dismiss its conflicts, outdated anchors and disputes."""
    with undoable(actor, "accept"):
        claim = _claim_to_decide(actor, payload, "accept", *RECALLED, _HELD)
        beaten = list(Claim.objects.filter(challenges__claim=claim)) if payload.replace else []
        claim.awaits_comparison = False
        claim.conflicts.all().delete()
        claim.anchors.filter(is_gone=True).update(is_dismissed=True)
        open_disputes().filter(claim=claim).update(is_dismissed=True)
        claim.reviewed_at = timezone.now()
        revise(claim, Verdict(Claim.Status.ACTIVE, payload.reason), "accepted", user=actor.user)
        for other in beaten:
            supersede(other, claim, "A reviewer chose a contradicting claim.", user=actor.user)
        apply_replacement(claim)
        revising.request_page_comparison(claim)
        return _audited(actor, "accept", claim)


def correct(actor: Actor, payload: schemas.CorrectInput) -> ClaimOutput:
    """Supersede a claim with a new one in the reviewer's own words."""
    with undoable(actor, "correct"):
        old = _claim_to_decide(actor, payload, "correct", *RECALLED, _HELD)
        draft = draft_by(actor, payload.text, replaces=old)
        draft.kind, draft.folder, draft.branch = payload.kind or old.kind, old.folder, old.branch
        if payload.applies_when is not None:
            draft.applies_when = payload.applies_when
        # The old wording was never right, so the correction holds from the same moment.
        draft.valid_from, draft.reviewed_at = old.valid_from, timezone.now()
        value = _corrected_value(old, payload)
        if value and old.predicate and find_predicate(old.brain, old.predicate):
            draft.subject, draft.predicate, draft.value = old.subject, old.predicate, value
        claim, is_new = record_claim(draft, [])
        if claim.status == _WITHDRAWN:
            raise StateConflict("That wording was withdrawn before. Restore that claim instead.")
        if is_new:
            _inherit_evidence(claim, old)
        if payload.reason:
            verdict = Verdict.of(claim)._replace(reason=payload.reason)
            revise(claim, verdict, "corrected", user=actor.user)
        audit.record(actor, "memory.correct", old, successor=claim.pk)
        return describe_claim(claim)


def withdraw(actor: Actor, payload: schemas.WithdrawInput) -> ClaimOutput:
    with undoable(actor, "withdraw"):
        claim = _claim_to_decide(actor, payload, "withdraw", *Claim.Status)
        if claim.status != _WITHDRAWN:
            revise(claim, Verdict(_WITHDRAWN, payload.reason), "withdrawn", user=actor.user)
            revising.reinstate_predecessors(claim)
        return _audited(actor, "withdraw", claim)


def restore(actor: Actor, payload: schemas.DecisionInput) -> ClaimOutput:
    """Undo withdrawing or forgetting. It regains the status that it had, and no better."""
    with undoable(actor, "restore"):
        claim = _claim_to_decide(actor, payload, "restore", _WITHDRAWN, Claim.Status.FORGOTTEN)
        verdict = revising.last_live_verdict(claim)
        if claim.reason_code == ReasonCode.BRANCH_ABANDONED:
            claim.branch, claim.valid_until = "", None
        if claim.valid_until:
            verdict = Verdict(Claim.Status.SUPERSEDED, "It had been replaced.", ReasonCode.REPLACED)
        verdict = verdict._replace(reason=payload.reason or verdict.reason)
        revise(claim, verdict, "restored", user=actor.user)
        if claim.status in RECALLED:
            apply_replacement(claim)
            revising.request_comparison(claim)
        elif claim.status == Claim.Status.SUPERSEDED:
            revising.update_timeline(claim)
        return _audited(actor, "restore", claim)


def pin(actor: Actor, payload: schemas.PinInput) -> ClaimOutput:
    verb, action = ("pin", "pinned") if payload.pinned else ("unpin", "unpinned")
    with undoable(actor, verb):
        claim = _claim_to_decide(actor, payload, "pin", Claim.Status.ACTIVE)
        if claim.pinned != payload.pinned:
            claim.pinned, claim.reviewed_at = payload.pinned, timezone.now()
            revise(claim, Verdict(Claim.Status.ACTIVE, payload.reason), action, user=actor.user)
        return _audited(actor, verb, claim)


def dismiss(actor: Actor, payload: schemas.DecisionInput) -> ClaimOutput:
    """Set aside the verdicts of outdated or wrong. Unlike accepting, it vouches for nothing."""
    with undoable(actor, "dismiss"):
        claim = _claim_to_decide(actor, payload, "dismiss feedback on", *RECALLED, _HELD)
        if open_disputes().filter(claim=claim).update(is_dismissed=True):
            verdict = Verdict.of(claim)._replace(reason=payload.reason or claim.reason)
            revise(claim, verdict, "feedback dismissed", user=actor.user)
        return _audited(actor, "dismiss", claim)


def retire(actor: Actor, payload: schemas.DecisionInput) -> ClaimOutput:
    """Forget a claim that nobody needs. It was not wrong, so it may be learned again."""
    with undoable(actor, "retire"):
        claim = _claim_to_decide(actor, payload, "retire", *RECALLED, Claim.Status.FORGOTTEN)
        if claim.pinned or claim.standing:
            raise StateConflict(
                f"You cannot retire “{claim.text[:60]}”, because every session gets it. "
                f"Withdraw it instead."
            )
        if claim.status in RECALLED:
            verdict = Verdict(Claim.Status.FORGOTTEN, payload.reason or "Nobody needed it.")
            revise(claim, verdict, "retired", user=actor.user)
        return _audited(actor, "retire", claim)


def forget(actor: Actor, payload: schemas.DecisionInput) -> ClaimOutput:
    claim = _claim_to_decide(actor, payload, "forget", *RECALLED, _HELD, Claim.Status.FORGOTTEN)
    if claim.author_id != actor.user.pk:
        raise Forbidden("Only a claim's own user may forget it. A person can withdraw it instead.")
    if claim.status != Claim.Status.FORGOTTEN:
        revise(claim, Verdict(Claim.Status.FORGOTTEN, payload.reason), "forgotten", user=actor.user)
    return _audited(actor, "forget", claim)


_IN_BULK: dict[str, tuple[Callable[[Actor, Any], ClaimOutput], type[schemas.DecisionInput]]] = {
    "accept": (accept, schemas.AcceptInput),
    "correct": (correct, schemas.CorrectInput),
    "withdraw": (withdraw, schemas.WithdrawInput),
    "restore": (restore, schemas.DecisionInput),
    "pin": (pin, schemas.PinInput),
    "unpin": (pin, schemas.PinInput),
    "dismiss": (dismiss, schemas.DecisionInput),
    "retire": (retire, schemas.DecisionInput),
}


def curate(actor: Actor, payload: schemas.CurateInput) -> schemas.CuratedOutput:
    """Make one decision for many claims: for all of them, or for none."""
    with undoable(actor, payload.action):
        # Revisions are compared first, because one decision may itself revise the next claim.
        for target in payload.claims:
            claim = _claim_to_decide(actor, target, payload.action, *Claim.Status)
            if payload.action == "accept" and not payload.keep_both and claim.conflicts.exists():
                raise StateConflict(
                    "One of these seems to contradict another claim. Decide that one by itself."
                )
        handler, schema = _IN_BULK[payload.action]
        shared: dict[str, object] = {"reason": payload.reason}
        if payload.action == "unpin":
            shared["pinned"] = False
        rows = [row.model_dump(exclude={"revision"}, exclude_none=True) for row in payload.claims]
        decided = [handler(actor, schema.model_validate(row | shared)) for row in rows]
        return schemas.CuratedOutput(items=decided)


def withdraw_learned(actor: Actor, payload: schemas.WithdrawLearnedInput) -> schemas.CuratedOutput:
    """Withdraw what rests on a source or device, but not what was merely repeated there."""
    with undoable(actor, "withdraw"):
        lock_claims(*actor.readable_brain_ids)
        if payload.device:
            _require_device(actor, payload.device)
            began_there, cites_it = Q(device=payload.device), Q(source__device=payload.device)
        else:
            began_there = Q(task__session=payload.source) | Q(learned_from=payload.source)
            cites_it = Q(source=payload.source)
        founding = Citation.objects.filter(cites_it, claim=OuterRef("pk"), is_repetition=False)
        claims = visible_claims(actor).filter(began_there | Exists(founding))
        ids = claims.exclude(status=_WITHDRAWN).order_by("created_at").values_list("pk", flat=True)
        inputs = [schemas.WithdrawInput(id=claim_id, reason=payload.reason) for claim_id in ids]
        return schemas.CuratedOutput(items=[withdraw(actor, each) for each in inputs])


def undo(actor: Actor, payload: schemas.UndoInput) -> schemas.CuratedOutput:
    """Take back a decision, using the states that `claims.journal` recorded for it."""
    lock_claims(*actor.readable_brain_ids)
    decision = _find_decision(actor, payload)
    changes = list(decision.changes.all())
    claims = visible_claims(actor).in_bulk([change.claim_id for change in changes])
    pairs = [(each, _require_unchanged(each, claims.get(each.claim_id))) for each in changes]
    for change, claim in pairs:
        if change.before is None:
            # A forgotten value still ends the one before it, which this one must not.
            claim.subject = claim.predicate = claim.value = ""
            revise(claim, _UNDONE, "undone", user=actor.user)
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


def _claim_to_decide(
    actor: Actor, target: schemas.Target | schemas.DecisionInput, verb: str, *statuses: str
) -> Claim:
    """Lock and return the claim, if it has one of the statuses and the revision that was read."""
    lock_claims(*actor.readable_brain_ids)
    claim = access_claim(actor, target.id)
    if target.revision not in (None, claim.revision):
        raise StateConflict(
            f"“{claim.text[:60]}” has changed since you read it, and is now {claim.status}. "
            f"Read it again before you decide."
        )
    if claim.status not in statuses:
        raise StateConflict(f"You cannot {verb} “{claim.text[:60]}”, because it is {claim.status}.")
    track(claim)
    return claim


def _audited(actor: Actor, verb: str, claim: Claim) -> ClaimOutput:
    audit.record(actor, f"memory.{verb}", claim, revision=claim.revision)
    return describe_claim(claim)


def _corrected_value(old: Claim, payload: schemas.CorrectInput) -> str:
    # A form sends the old value back unless it is edited too, so the wording decides then.
    if payload.value and payload.value != old.value:
        return payload.value
    if missing_from(old.text, f"`{old.value}`"):
        return old.value
    return value_after(old.text, old.value, payload.text)


def _inherit_evidence(correction: Claim, old: Claim) -> None:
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
    index.index_claim(correction)


def _require_device(actor: Actor, device_id: UUID) -> None:
    device = Device.objects.filter(pk=device_id, tokens__brain=actor.brain).first()
    if device is None:
        raise NotFound("No such device is connected to this Brain. token.list shows their ids.")
    if device.user_id != actor.user.pk:
        actor.require(Right.MANAGE)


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
    revising.add_conflicts(pair for pair in before.conflicts if current.issuperset(pair))
    if claim.status in RECALLED:
        revising.update_timeline(claim)
    elif claim.reason_code == ReasonCode.AWAITING_JUDGEMENT:
        queue_judgement(claim, evidence_of(claim))
