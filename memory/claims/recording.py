"""The one way in for claims, whoever proposes them."""

from collections.abc import Sequence

from django.db.models import QuerySet

from memory.claims import duplicates, revising
from memory.claims.evidence import Evidence, Verdict, evidence_of, locate
from memory.claims.revising import (
    OUTDATED,
    cite,
    lock_claims,
    request_comparison,
    revise,
    set_text,
    settle_timeline,
    supersede,
)
from memory.claims.verification import verify
from memory.llm.backlog import UNTRIED, active_policy, may_send, wake
from memory.models import (
    RECALLED,
    Basis,
    Claim,
    Conflict,
    ModelPolicy,
    ModelWork,
    Origin,
    Passage,
    ReasonCode,
)
from memory.search.index import reindex_passages

_AWAITING_JUDGEMENT = Verdict(
    Claim.Status.HELD, "It waits for the model to judge its support.", ReasonCode.AWAITING_JUDGEMENT
)
_CONTRADICTS = "It seems to contradict an active claim.", ReasonCode.CONTRADICTION
_PROPOSES = "It would replace a claim that only a person may.", ReasonCode.PROPOSED_REPLACEMENT
# What a claim takes from the draft that mends or confirms it.
_PROPOSER = ("origin", "device_id", "task_id")
_DESCRIPTION = ("applies_when", "files", "standing")
_CONTENT = ("kind", "subject", "predicate", "value", "replaces")
_SCOPE = ("repository", "environment", "folder", "branch")


def record_claim(draft: Claim, evidence: Sequence[Evidence]) -> tuple[Claim, bool]:
    """Store an unsaved claim, or add its citations to the one that it restates. True means new."""
    set_text(draft, draft.text)
    verdict = verify(draft, evidence)
    lock_claims(draft.brain_id)
    if withdrawn := duplicates.find_withdrawn(draft):
        if verdict.status is not Claim.Status.HELD:
            cite(withdrawn, evidence, is_repetition=True)
        return withdrawn, False

    twin = duplicates.find_duplicate(draft) or duplicates.find_failed_attempt(draft)
    if twin and twin.pk != draft.replaces_id:
        if duplicates.is_mendable(twin):
            _check_afresh(twin, draft, evidence, verdict)
            return twin, False
        if draft.replaces and twin.is_current:
            _replace_with_twin(draft, twin, evidence, verdict)
        _restate(twin, draft, evidence, verdict)
        return twin, False

    draft.revision = 0
    _decide(draft, evidence, verdict, "recorded")
    cite(draft, evidence)
    return draft, True


def confirm_claim(claim: Claim, draft: Claim, evidence: Sequence[Evidence]) -> None:
    """Add a draft's evidence to a claim that says the same, and merge the copy that it made."""
    set_text(draft, draft.text)
    cite(claim, evidence, is_repetition=True)
    copy = duplicates.find_duplicate(draft)
    if copy and copy != claim and copy.is_current and _is_own_draft(draft, copy):
        merge_claim(copy, claim)


def merge_claim(copy: Claim, claim: Claim) -> None:
    """Give a claim the evidence of another that says the same, which becomes history."""
    cite(
        claim,
        [item for item in evidence_of(copy) if item.passage and item.passage.pk],
        is_repetition=True,
    )
    reason = "It was merged into a claim that says the same."
    supersede(copy, claim, reason, code=ReasonCode.RESTATEMENT)


def reword_claim(claim: Claim, text: str, evidence: Sequence[Evidence]) -> None:
    """Give a claim new text and evidence, as its next revision."""
    claim.citations.all().delete()
    set_text(claim, text)
    cite(claim, evidence)
    _decide(claim, evidence, verify(claim, evidence), "updated")


def recheck_claims(claims: QuerySet[Claim], passages: QuerySet[Passage]) -> None:
    """Check held claims again. An agent may cite its turn before the uploader has delivered it."""
    codes = (ReasonCode.QUOTE_NOT_FOUND, ReasonCode.DETAIL_NOT_FOUND)
    for claim in claims.filter(status=Claim.Status.HELD, reason_code__in=codes, trusted_at=None):
        lost = claim.citations.filter(source=None)
        found = [locate(citation.quote, passages) for citation in lost]
        if all(item.passage for item in found):
            lost.delete()
            cite(claim, found)
            evidence = evidence_of(claim)
            if (verdict := verify(claim, evidence)).code != claim.reason_code:
                _decide(claim, evidence, verdict, "checked")


def admit(claim: Claim, verdict: Verdict, action: str, evidence: Sequence[Evidence] = ()) -> None:
    """Give a claim its verdict, note what it disputes, and retire what it replaces.

    One that has no evidence cannot put the team's claims in doubt, so it is held instead.
    """
    is_active, basis = verdict.status is Claim.Status.ACTIVE, verdict.basis
    rivals = []
    if verdict.status in RECALLED:
        status = Claim.Status.ACTIVE if is_active else Claim.Status.HELD
        rivals = duplicates.find_conflicts(claim, is_trusted=is_active and basis != Basis.FINDING)
        if rivals and not (is_active and _is_in_own_words(claim, evidence)):
            verdict = Verdict(status, *_CONTRADICTS)
        if claim.replaces and not _may_replace(claim, evidence, is_active=is_active):
            verdict = Verdict(status, *_PROPOSES)
            rivals += [] if is_active else [claim.replaces]
    user = claim.author if action in ("recorded", "resent") else None
    revise(claim, verdict._replace(basis=basis), action, user=user)
    # Sessions are learned in any order, and it is the later statement that challenges the earlier.
    conflicts = [
        Conflict(claim=rival, other=claim)
        if claim.status == Claim.Status.ACTIVE and _was_said_before(claim, rival)
        else Conflict(claim=claim, other=rival)
        for rival in rivals
    ]
    Conflict.objects.bulk_create(conflicts, ignore_conflicts=True)
    if claim.status in RECALLED:
        take_effect(claim, evidence)
        request_comparison(claim)


def take_effect(claim: Claim, evidence: Sequence[Evidence] = ()) -> None:
    """Retire what a claim replaces, or dispute it. A branch's claim waits for its merge."""
    old, is_active = claim.replaces, claim.status == Claim.Status.ACTIVE
    if old and old.is_current and claim.branch in ("", old.branch):
        evidence = evidence or evidence_of(claim)
        if claim.reviewed_at or _may_replace(claim, evidence, is_active=is_active):
            hand_over(old, claim, update=claim)
        else:
            Conflict.objects.get_or_create(claim=claim, other=old)
    settle_timeline(claim)


def hand_over(
    old: Claim, successor: Claim, *, update: Claim, reason: str = "An update replaced it."
) -> None:
    """Supersede a claim. A pin passes to the successor only if a person made the update."""
    revising.note(successor)
    was_pinned = old.pinned
    supersede(old, successor, reason, user=update.author)
    if was_pinned and update.origin == Claim.Proposer.PERSON:
        successor.pinned = True
        successor.save(update_fields=["pinned"])


def _was_said_before(claim: Claim, rival: Claim) -> bool:
    return claim.origin == Claim.Proposer.RULE and claim.valid_from < rival.valid_from


def _decide(claim: Claim, evidence: Sequence[Evidence], verdict: Verdict, action: str) -> None:
    is_judged = (
        verdict.status is not Claim.Status.HELD
        and claim.kind != Claim.Kind.HANDOVER
        and will_judge(claim, evidence)
    )
    # What a rule or a person wrote is used meanwhile, so a provider's outage cannot block it.
    must_wait = claim.origin in (Claim.Proposer.AGENT, Claim.Proposer.MODEL)
    if is_judged and must_wait and verdict.status is Claim.Status.ACTIVE:
        verdict = _AWAITING_JUDGEMENT._replace(basis=verdict.basis)
    admit(claim, verdict, action, evidence)
    if is_judged:
        queue_judgement(claim, evidence)


def _is_in_own_words(claim: Claim, evidence: Sequence[Evidence]) -> bool:
    """Whether a person wrote it. A rule copies a user's statement word for word."""
    from_user = {item.origin for item in evidence} == {Origin.USER}
    return claim.origin == Claim.Proposer.PERSON or (
        claim.origin == Claim.Proposer.RULE and from_user
    )


def _check_afresh(
    held: Claim, draft: Claim, evidence: Sequence[Evidence], verdict: Verdict
) -> None:
    """Give a claim that failed a check the text and evidence with which it was sent again."""
    revising.note(held)
    revising.note_irreversible()
    cited = list(held.citations.values_list("passage", flat=True))
    for rows in (held.anchors, held.citations, held.conflicts):
        rows.all().delete()
    reindex_passages(cited)
    fields = (*_PROPOSER, *_DESCRIPTION, *_CONTENT, *_SCOPE, "valid_from", "reviewed_at")
    _take_over(held, draft, fields)
    _decide(held, evidence, verdict, "resent")
    cite(held, evidence)


def _restate(twin: Claim, draft: Claim, evidence: Sequence[Evidence], verdict: Verdict) -> None:
    """Add the new citations to an existing claim. Only better evidence raises its trust."""
    if verdict.status is Claim.Status.HELD:
        return
    revising.note(twin)
    # What a judge or a reviewer has put in doubt waits for a person, however well it is restated.
    # So does what is outdated, unless a rule has just seen it anew.
    doubts = ["judged", "reinstated", *([] if draft.origin == Claim.Proposer.RULE else [OUTDATED])]
    is_in_doubt = (
        twin.status == Claim.Status.HELD and twin.revisions.filter(action__in=doubts).exists()
    )
    confirms = _is_better(verdict, twin) and (
        draft.origin == Claim.Proposer.PERSON or not is_in_doubt
    )
    if confirms:
        revising.note_irreversible()
        twin.anchors.filter(is_gone=True).delete()
    cite(twin, evidence, is_repetition=not confirms)
    if twin.predicate and (verdict.status is Claim.Status.ACTIVE or not twin.trusted_at):
        twin.restated_at = max(draft.valid_from, twin.restated_at or draft.valid_from)
        twin.save(update_fields=["restated_at"])
    if confirms:
        twin.by_retired_rule = False
    if confirms and twin.status != Claim.Status.ACTIVE:
        twin.citations.filter(source=None).delete()
        _take_over(twin, draft, (*_PROPOSER, *(n for n in _DESCRIPTION if getattr(draft, n))))
        _decide(twin, evidence, verdict, "confirmed")
    elif _describe_better(twin, draft, verdict) or confirms:
        basis = verdict.basis if confirms else ""
        revise(twin, Verdict.of(twin)._replace(basis=basis), "confirmed")


def _describe_better(claim: Claim, draft: Claim, verdict: Verdict) -> bool:
    """Fill in what its own author left out the first time, and return whether there was any."""
    is_trusted = verdict.status is Claim.Status.ACTIVE or not claim.trusted_at
    if claim.author_id != draft.author_id or not is_trusted or claim.status not in RECALLED:
        return False
    gained = [name for name in _DESCRIPTION if getattr(draft, name) and not getattr(claim, name)]
    # It takes a person's words to turn a statement into a rule.
    gained = [name for name in gained if name != "standing" or verdict.basis == Basis.PERSON]
    for name in gained:
        setattr(claim, name, getattr(draft, name))
    return bool(gained)


def _is_better(verdict: Verdict, claim: Claim) -> bool:
    """Whether a restatement has earned more than the claim that it restates has."""
    if verdict.code == ReasonCode.UNREVIEWED_FINDING:
        return claim.reason_code == ReasonCode.NO_EVIDENCE
    if verdict.status is not Claim.Status.ACTIVE or not claim.is_current:
        return False
    gains_a_basis = claim.basis == Basis.FINDING and verdict.basis != Basis.FINDING
    return claim.status != Claim.Status.ACTIVE or claim.by_retired_rule or gains_a_basis


def _take_over(claim: Claim, draft: Claim, fields: Sequence[str]) -> None:
    set_text(claim, draft.text)
    for name in fields:
        setattr(claim, name, getattr(draft, name))


def _replace_with_twin(
    draft: Claim, twin: Claim, evidence: Sequence[Evidence], verdict: Verdict
) -> None:
    """The update says what another claim already does, so that one becomes the successor."""
    old, is_active = draft.replaces, verdict.status is Claim.Status.ACTIVE
    assert old is not None
    if twin.branch not in ("", old.branch):
        if twin.author_id == draft.author_id and is_active:
            twin.replaces = old
            twin.save(update_fields=["replaces"])
    elif verdict.status in RECALLED and _may_replace(draft, evidence, is_active=is_active):
        hand_over(old, twin, update=draft)
    elif is_active:
        Conflict.objects.get_or_create(claim=twin, other=old)


def _may_replace(new: Claim, evidence: Sequence[Evidence], *, is_active: bool) -> bool:
    """Models retire facts that are still true, so without their user's word they only propose."""
    old = new.replaces
    assert old is not None
    if new.origin == Claim.Proposer.PERSON:
        return True
    if new.origin == Claim.Proposer.MODEL or new.author_id != old.author_id:
        return False
    if old.trusted_at is None or old.brain.is_personal:
        return True
    if old.kind == new.kind == Claim.Kind.HANDOVER and not old.reviewed_at:
        return is_active or old.task_id == new.task_id
    return is_active and (
        _is_own_draft(new, old) or any(is_later_word(item, old) for item in evidence)
    )


def _is_own_draft(new: Claim, old: Claim) -> bool:
    """Whether an agent wrote both for one user in one task, and nobody has reviewed the first."""
    is_same_work = (old.author_id, old.task_id) == (new.author_id, new.task_id)
    is_agents = old.origin == Claim.Proposer.AGENT and not old.reviewed_at
    return is_agents and is_same_work and (old.task_id is not None or new.replaces_id is None)


def is_later_word(item: Evidence, old: Claim) -> bool:
    """Return whether the old claim's own user said this after it."""
    passage = item.passage
    if passage is None or passage.at is None or item.origin is not Origin.USER:
        return False
    return passage.source.author_id == old.author_id and passage.at >= old.valid_from


def will_judge(claim: Claim, evidence: Sequence[Evidence]) -> bool:
    return _judging_policy(claim, evidence) is not None


def queue_judgement(claim: Claim, evidence: Sequence[Evidence]) -> None:
    if policy := _judging_policy(claim, evidence):
        # If its earlier judgement stayed set aside, the claim would wait for ever.
        ModelWork.objects.update_or_create(
            claim=claim, defaults={"brain_id": policy.brain_id, **UNTRIED}
        )
        wake(policy)


def _judging_policy(claim: Claim, evidence: Sequence[Evidence]) -> ModelPolicy | None:
    """That of the evidence's Brain, even for a personal claim from a team's session."""
    passages = [item.passage for item in evidence if item.passage and item.passage.pk]
    brains = {passage.source.brain_id for passage in passages}
    wrote_it_privately = claim.brain.is_personal and claim.origin in (
        Claim.Proposer.PERSON,
        Claim.Proposer.AGENT,
    )
    if len(brains) != 1 or (wrote_it_privately and brains != {claim.brain_id}):
        return None
    policy = active_policy(brains.pop())
    return policy if policy and all(may_send(policy, passage) for passage in passages) else None
