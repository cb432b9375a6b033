"""Store a draft from any proposer: as a new claim, or as more evidence for a duplicate."""

from collections.abc import Sequence

from django.db.models import QuerySet

from memory.claims import duplicates, journal, revising
from memory.claims.evidence import Evidence, Verdict, evidence_of, locate
from memory.claims.revising import OUTDATED, cite, revise, set_text, supersede
from memory.claims.verification import verify
from memory.llm import backlog
from memory.models import RECALLED, Basis, Claim, ModelPolicy, Origin, Passage, ReasonCode
from memory.search.index import reindex_passages

_AWAITING_JUDGEMENT = Verdict(
    Claim.Status.HELD, "It waits for the model to judge its support.", ReasonCode.AWAITING_JUDGEMENT
)
_CONTRADICTS = "It seems to contradict an active claim.", ReasonCode.CONTRADICTION
_PROPOSES = "It would replace a claim that only a person may.", ReasonCode.PROPOSED_REPLACEMENT
# The fields that a claim takes from a draft that fixes or confirms it.
_PROPOSER = ("origin", "device_id", "task_id")
DESCRIPTION = ("applies_when", "files", "standing")
_CONTENT = ("kind", "subject", "predicate", "value", "replaces")
_SCOPE = ("repository", "environment", "folder", "branch")


def record_claim(draft: Claim, evidence: Sequence[Evidence]) -> tuple[Claim, bool]:
    """Store a draft, or add it to the claim that it repeats. Return (claim, created)."""
    set_text(draft, draft.text)
    verdict = verify(draft, evidence)
    revising.lock_claims(draft.brain_id)
    if withdrawn := duplicates.find_withdrawn(draft):
        if verdict.status is not Claim.Status.HELD:
            cite(withdrawn, evidence, is_repetition=True)
        return withdrawn, False

    duplicate = duplicates.find_duplicate(draft) or duplicates.find_failed_attempt(draft)
    if duplicate and duplicate.pk != draft.replaces_id:
        if duplicates.is_fixable(duplicate):
            _resubmit(duplicate, draft, evidence, verdict)
            return duplicate, False
        if draft.replaces and duplicate.is_current:
            _replace_with_duplicate(duplicate, draft, evidence, verdict)
        _restate(duplicate, draft, evidence, verdict)
        return duplicate, False

    draft.revision = 0
    _save_checked(draft, evidence, verdict, "recorded")
    cite(draft, evidence)
    return draft, True


def confirm_claim(claim: Claim, draft: Claim, evidence: Sequence[Evidence]) -> None:
    """Add a draft's evidence to a claim that says the same, and merge its own earlier copy."""
    set_text(draft, draft.text)
    cite(claim, evidence, is_repetition=True)
    copy = duplicates.find_duplicate(draft)
    if copy and copy != claim and copy.is_current and _is_own_draft(draft, copy):
        merge_claim(copy, claim)


def merge_claim(copy: Claim, claim: Claim) -> None:
    """Add a copy's evidence to the claim that says the same, and supersede the copy."""
    stored = [item for item in evidence_of(copy) if item.passage and item.passage.pk]
    cite(claim, stored, is_repetition=True)
    reason = "It was merged into a claim that says the same."
    supersede(copy, claim, reason, code=ReasonCode.RESTATEMENT)


def reword_claim(claim: Claim, text: str, evidence: Sequence[Evidence]) -> None:
    """Give a claim new text and evidence, as its next revision."""
    claim.citations.all().delete()
    set_text(claim, text)
    cite(claim, evidence)
    _save_checked(claim, evidence, verify(claim, evidence), "updated")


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
                _save_checked(claim, evidence, verdict, "checked")


def queue_judgement(claim: Claim, evidence: Sequence[Evidence]) -> None:
    if policy := _judging_policy(claim, evidence):
        backlog.queue_claim(policy, claim)


def _save_checked(
    claim: Claim, evidence: Sequence[Evidence], verdict: Verdict, action: str
) -> None:
    """Apply the checks' verdict, and queue the claim for the Brain's model if it may judge it."""
    may_be_judged = verdict.status is not Claim.Status.HELD and claim.kind != Claim.Kind.HANDOVER
    policy = _judging_policy(claim, evidence) if may_be_judged else None
    # What a rule or a person wrote is used meanwhile, so a provider's outage cannot block it.
    must_wait = claim.origin in (Claim.Proposer.AGENT, Claim.Proposer.MODEL)
    if policy and must_wait and verdict.status is Claim.Status.ACTIVE:
        verdict = _AWAITING_JUDGEMENT._replace(basis=verdict.basis)
    apply_verdict(claim, verdict, action, evidence)
    if policy:
        backlog.queue_claim(policy, claim)


def apply_verdict(
    claim: Claim, verdict: Verdict, action: str, evidence: Sequence[Evidence]
) -> None:
    """Save a claim with its verdict, record its conflicts, and supersede what it replaces.

    A claim without evidence may not put the team's claims in doubt, so it is held instead.
    """
    is_active, basis = verdict.status is Claim.Status.ACTIVE, verdict.basis
    contradicted = []
    if verdict.status in RECALLED:
        status = Claim.Status.ACTIVE if is_active else Claim.Status.HELD
        is_trusted = is_active and basis != Basis.FINDING
        contradicted = duplicates.find_conflicts(claim, is_trusted=is_trusted)
        if contradicted and not (is_active and _is_in_own_words(claim, evidence)):
            verdict = Verdict(status, *_CONTRADICTS)
        if claim.replaces and not _may_replace(claim, evidence, is_active=is_active):
            verdict = Verdict(status, *_PROPOSES)
            contradicted += [] if is_active else [claim.replaces]
    user = claim.author if action in ("recorded", "resent") else None
    revise(claim, verdict._replace(basis=basis), action, user=user)
    # Sessions are learned in any order, and it is the later statement that challenges the earlier.
    is_learned = claim.status == Claim.Status.ACTIVE and claim.origin == Claim.Proposer.RULE
    pairs = []
    for other in contradicted:
        came_first = is_learned and claim.valid_from < other.valid_from
        pairs.append((other.pk, claim.pk) if came_first else (claim.pk, other.pk))
    revising.add_conflicts(pairs)
    if claim.status in RECALLED:
        apply_replacement(claim, evidence)
        revising.request_comparison(claim)


def apply_replacement(claim: Claim, evidence: Sequence[Evidence] = ()) -> None:
    """Supersede what a claim replaces, or dispute it. A branch's claim waits for its merge."""
    old, is_active = claim.replaces, claim.status == Claim.Status.ACTIVE
    if old and old.is_current and claim.branch in ("", old.branch):
        evidence = evidence or evidence_of(claim)
        if claim.reviewed_at or _may_replace(claim, evidence, is_active=is_active):
            replace_claim(old, claim, update=claim)
        else:
            claim.conflicts.get_or_create(other=old)
    revising.update_timeline(claim)


def replace_claim(old: Claim, successor: Claim, *, update: Claim, reason: str = "") -> None:
    """Supersede a claim. A pin passes to the successor only if a person made the update."""
    journal.track(successor)
    was_pinned = old.pinned
    supersede(old, successor, reason or _why_replaced(old, update), user=update.author)
    if was_pinned and update.origin == Claim.Proposer.PERSON:
        successor.pinned = True
        successor.save(update_fields=["pinned"])


def _why_replaced(old: Claim, update: Claim) -> str:
    """Return the old claim's reason. Unlike an update, a correction holds from the same moment."""
    is_reviewers = update.origin == Claim.Proposer.PERSON and update.reviewed_at
    if is_reviewers and update.valid_from == old.valid_from:
        return "A person corrected it."
    return "An update replaced it."


def _is_in_own_words(claim: Claim, evidence: Sequence[Evidence]) -> bool:
    """Return whether a person wrote it. A rule copies a user's statement word for word."""
    from_user = {item.origin for item in evidence} == {Origin.USER}
    is_copied = claim.origin == Claim.Proposer.RULE and from_user
    return is_copied or claim.origin == Claim.Proposer.PERSON


def _may_replace(new: Claim, evidence: Sequence[Evidence], *, is_active: bool) -> bool:
    """Return whether a claim may supersede `new.replaces` without a review.

    Models retire facts that are still true, so without their user's words they only propose.
    """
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
    if not is_active:
        return False
    return _is_own_draft(new, old) or any(was_said_after(item, old) for item in evidence)


def _is_own_draft(new: Claim, old: Claim) -> bool:
    """Return whether an agent wrote both for one user and task, and the first is unreviewed."""
    is_same_work = (old.author_id, old.task_id) == (new.author_id, new.task_id)
    is_agents = old.origin == Claim.Proposer.AGENT and not old.reviewed_at
    return is_agents and is_same_work and (old.task_id is not None or new.replaces_id is None)


def was_said_after(item: Evidence, old: Claim) -> bool:
    """Return whether the old claim's own user said this after it."""
    passage = item.passage
    if passage is None or passage.at is None or item.origin is not Origin.USER:
        return False
    return passage.source.author_id == old.author_id and passage.at >= old.valid_from


def _resubmit(held: Claim, draft: Claim, evidence: Sequence[Evidence], verdict: Verdict) -> None:
    """Give a claim that failed a check the text and evidence with which it was sent again."""
    journal.track(held)
    journal.mark_irreversible()
    cited = list(held.citations.values_list("passage", flat=True))
    for rows in (held.anchors, held.citations, held.conflicts):
        rows.all().delete()
    reindex_passages(cited)
    fields = (*_PROPOSER, *DESCRIPTION, *_CONTENT, *_SCOPE, "valid_from", "reviewed_at")
    _copy_from_draft(held, draft, fields)
    _save_checked(held, evidence, verdict, "resent")
    cite(held, evidence)


def _replace_with_duplicate(
    duplicate: Claim, draft: Claim, evidence: Sequence[Evidence], verdict: Verdict
) -> None:
    """Make the duplicate of an update the successor of the claim that the update replaces."""
    old, is_active = draft.replaces, verdict.status is Claim.Status.ACTIVE
    assert old is not None
    if duplicate.branch not in ("", old.branch):
        if duplicate.author_id == draft.author_id and is_active:
            duplicate.replaces = old
            duplicate.save(update_fields=["replaces"])
    elif verdict.status in RECALLED and _may_replace(draft, evidence, is_active=is_active):
        replace_claim(old, duplicate, update=draft)
        revising.request_page_comparison(duplicate)
    elif is_active:
        duplicate.conflicts.get_or_create(other=old)


def _restate(claim: Claim, draft: Claim, evidence: Sequence[Evidence], verdict: Verdict) -> None:
    """Add the new citations to an existing claim. Only better evidence raises its trust."""
    if verdict.status is Claim.Status.HELD:
        return
    journal.track(claim)
    # What a judge or a reviewer has put in doubt waits for a person, however well it is restated.
    # So does what is outdated, unless a rule has just seen it anew.
    doubts = ["judged", "reinstated", *([] if draft.origin == Claim.Proposer.RULE else [OUTDATED])]
    doubting = claim.revisions.filter(action__in=doubts)
    is_in_doubt = claim.status == Claim.Status.HELD and doubting.exists()
    may_confirm = draft.origin == Claim.Proposer.PERSON or not is_in_doubt
    confirms = may_confirm and _is_better(verdict, claim)
    if confirms:
        journal.mark_irreversible()
        claim.anchors.filter(is_gone=True).delete()
    cite(claim, evidence, is_repetition=not confirms)
    if claim.predicate and (verdict.status is Claim.Status.ACTIVE or not claim.trusted_at):
        claim.restated_at = max(draft.valid_from, claim.restated_at or draft.valid_from)
        claim.save(update_fields=["restated_at"])
    if confirms:
        claim.by_retired_rule = False
    if confirms and claim.status != Claim.Status.ACTIVE:
        claim.citations.filter(source=None).delete()
        given = [name for name in DESCRIPTION if getattr(draft, name)]
        _copy_from_draft(claim, draft, [*_PROPOSER, *given])
        _save_checked(claim, evidence, verdict, "confirmed")
    elif _fill_description(claim, draft, verdict) or confirms:
        basis = verdict.basis if confirms else ""
        revise(claim, Verdict.of(claim)._replace(basis=basis), "confirmed")


def _fill_description(claim: Claim, draft: Claim, verdict: Verdict) -> bool:
    """Fill in what its own author left out the first time. Return whether anything changed."""
    is_trusted = verdict.status is Claim.Status.ACTIVE or not claim.trusted_at
    if claim.author_id != draft.author_id or not is_trusted or claim.status not in RECALLED:
        return False
    gained = [name for name in DESCRIPTION if getattr(draft, name) and not getattr(claim, name)]
    # It takes a person's words to turn a statement into a rule.
    gained = [name for name in gained if name != "standing" or verdict.basis == Basis.PERSON]
    for name in gained:
        setattr(claim, name, getattr(draft, name))
    return bool(gained)


def _is_better(verdict: Verdict, claim: Claim) -> bool:
    """Return whether a restatement's verdict is better than the stored claim's."""
    if verdict.code == ReasonCode.UNREVIEWED_FINDING:
        return claim.reason_code == ReasonCode.NO_EVIDENCE
    if verdict.status is not Claim.Status.ACTIVE or not claim.is_current:
        return False
    gains_a_basis = claim.basis == Basis.FINDING and verdict.basis != Basis.FINDING
    return claim.status != Claim.Status.ACTIVE or claim.by_retired_rule or gains_a_basis


def _copy_from_draft(claim: Claim, draft: Claim, fields: Sequence[str]) -> None:
    set_text(claim, draft.text)
    for name in fields:
        setattr(claim, name, getattr(draft, name))


def _judging_policy(claim: Claim, evidence: Sequence[Evidence]) -> ModelPolicy | None:
    """Return the model policy of the evidence's Brain, if it allows sending all the evidence.

    That Brain decides even for a personal claim that was learned from a team's session.
    """
    passages = [item.passage for item in evidence if item.passage and item.passage.pk]
    brains = {passage.source.brain_id for passage in passages}
    was_contributed = claim.origin in (Claim.Proposer.PERSON, Claim.Proposer.AGENT)
    is_private = claim.brain.is_personal and was_contributed
    if len(brains) != 1 or (is_private and brains != {claim.brain_id}):
        return None
    policy = backlog.active_policy(brains.pop())
    return policy if policy and all(backlog.may_send(policy, p) for p in passages) else None
