"""The one way in for claims, whoever proposes them."""

from collections.abc import Sequence

from django.db.models import QuerySet

from memory.claims import journal, relatives
from memory.claims.evidence import Evidence, evidence_of, locate
from memory.claims.revising import OUTDATED, cite, lock_claims, revise, set_text
from memory.claims.timeline import settle_timeline, supersede
from memory.claims.verification import BEYOND_QUOTES, QUOTE_NOT_FOUND, Verdict, verify
from memory.llm.backlog import queue_judgement, will_judge
from memory.models import RECALLED, Claim, Conflict, Origin, Passage

AWAITING_JUDGEMENT = Verdict(Claim.Status.HELD, "It waits for the model to judge its support.")
_CONTRADICTS = Verdict(Claim.Status.HELD, "It seems to contradict an active claim.")
_PROPOSES_REPLACEMENT = Verdict(
    Claim.Status.HELD, "It would replace a claim that only a person may."
)


def record_claim(draft: Claim, evidence: Sequence[Evidence]) -> tuple[Claim, bool]:
    """Store an unsaved claim, or add its citations to the one that it restates. True means new."""
    set_text(draft, draft.text)
    verdict = verify(draft, evidence)
    lock_claims(draft.brain_id)
    if withdrawn := relatives.find_withdrawn(draft):
        if verdict.status is not Claim.Status.HELD:
            cite(withdrawn, evidence, is_repetition=True)
        return withdrawn, False

    twin = relatives.find_twin(draft)
    if twin and draft.replaces_id not in (None, twin.pk) and twin.is_current:
        _replace_with_twin(draft, twin, verdict)
    if twin and twin.pk != draft.replaces_id:
        _restate(twin, draft, evidence, verdict)
        return twin, False

    draft.revision = 0
    _decide(draft, evidence, verdict, "recorded")
    cite(draft, evidence)
    return draft, True


def reword_claim(claim: Claim, text: str, evidence: Sequence[Evidence]) -> None:
    """Give a claim new text and evidence, as its next revision."""
    claim.citations.all().delete()
    set_text(claim, text)
    cite(claim, evidence)
    _decide(claim, evidence, verify(claim, evidence), "updated")


def recheck_quotes(claims: QuerySet[Claim], passages: QuerySet[Passage]) -> None:
    """An agent may quote its current turn before the uploader has delivered it."""
    for claim in claims.filter(status=Claim.Status.HELD, reason=QUOTE_NOT_FOUND.reason):
        lost = claim.citations.filter(source=None)
        found = [locate(citation.quote, passages) for citation in lost]
        if all(item.passage for item in found):
            lost.delete()
            cite(claim, found)
            evidence = evidence_of(claim)
            _decide(claim, evidence, verify(claim, evidence), "checked")


def admit(claim: Claim, verdict: Verdict, action: str, *, in_own_words: bool = False) -> None:
    """Give a claim its verdict, unless it clashes with the Brain, and retire what it replaces."""
    is_trusted = verdict.status is Claim.Status.ACTIVE
    rivals = []
    if verdict.status in RECALLED:
        rivals = relatives.find_conflicts(claim, is_trusted=is_trusted)
        if rivals and not (is_trusted and in_own_words):
            verdict = _CONTRADICTS
        if claim.replaces and not _may_replace(claim, claim.replaces, is_trusted=is_trusted):
            verdict, rivals = _PROPOSES_REPLACEMENT, [*rivals, claim.replaces]
    revise(claim, verdict, action, user=claim.author if action == "recorded" else None)
    # Sessions are learned in any order, and it is the later statement that challenges the earlier.
    conflicts = [
        Conflict(claim=rival, other=claim)
        if claim.status == Claim.Status.ACTIVE and _was_said_before(claim, rival)
        else Conflict(claim=claim, other=rival)
        for rival in rivals
    ]
    Conflict.objects.bulk_create(conflicts, ignore_conflicts=True)
    if claim.status in RECALLED:
        take_effect(claim)


def take_effect(claim: Claim) -> None:
    if (old := claim.replaces) and old.is_current:
        _hand_over(old, claim, update=claim)
    settle_timeline(claim)


def _hand_over(old: Claim, successor: Claim, *, update: Claim) -> None:
    """A pin passes to the successor only if a person made the update."""
    journal.note(successor)
    was_pinned = old.pinned
    supersede(old, successor, "An update replaced it.", user=update.author)
    if was_pinned and update.origin == Claim.Proposer.PERSON:
        successor.pinned = True
        successor.save(update_fields=["pinned"])


def _was_said_before(claim: Claim, rival: Claim) -> bool:
    return claim.origin == Claim.Proposer.RULE and claim.valid_from < rival.valid_from


def _decide(claim: Claim, evidence: Sequence[Evidence], verdict: Verdict, action: str) -> None:
    is_judged = verdict.status is not Claim.Status.HELD and will_judge(claim, evidence)
    # What a rule or a person wrote is used meanwhile, so a provider's outage cannot block it.
    must_wait = claim.origin in (Claim.Proposer.AGENT, Claim.Proposer.MODEL)
    if (
        is_judged
        and must_wait
        and (verdict.status is Claim.Status.ACTIVE or verdict == BEYOND_QUOTES)
    ):
        verdict = AWAITING_JUDGEMENT
    admit(claim, verdict, action, in_own_words=_is_in_own_words(claim, evidence))
    if is_judged:
        queue_judgement(claim, evidence)


def _is_in_own_words(claim: Claim, evidence: Sequence[Evidence]) -> bool:
    """Whether a person wrote it. A rule copies a user's statement word for word."""
    from_user = {item.origin for item in evidence} == {Origin.USER}
    return claim.origin == Claim.Proposer.PERSON or (
        claim.origin == Claim.Proposer.RULE and from_user
    )


def _restate(twin: Claim, draft: Claim, evidence: Sequence[Evidence], verdict: Verdict) -> None:
    """Saying it again earns nothing. Only trusted evidence, or a person, raises a claim's trust."""
    if verdict.status is Claim.Status.HELD:
        return
    journal.note(twin)
    # What a judge or a reviewer has put in doubt waits for a person, however well it is restated.
    # So does what is outdated, unless a rule has just seen it anew.
    doubts = ["judged", "reinstated", *([] if draft.origin == Claim.Proposer.RULE else [OUTDATED])]
    is_in_doubt = (
        twin.status == Claim.Status.HELD and twin.revisions.filter(action__in=doubts).exists()
    )
    confirms = (
        verdict.status is Claim.Status.ACTIVE
        and twin.status in (Claim.Status.UNVERIFIED, Claim.Status.HELD)
        and (draft.origin == Claim.Proposer.PERSON or not is_in_doubt)
    )
    if confirms:
        journal.note_irreversible()
        twin.anchors.filter(is_gone=True).delete()
    cite(twin, evidence, is_repetition=not confirms)
    if twin.predicate and (verdict.status is Claim.Status.ACTIVE or not twin.trusted_at):
        twin.restated_at = max(draft.valid_from, twin.restated_at or draft.valid_from)
        twin.save(update_fields=["restated_at"])
    if confirms:
        twin.citations.filter(source=None).delete()
        twin.origin, twin.device_id, twin.task_id = draft.origin, draft.device_id, draft.task_id
        set_text(twin, draft.text)
        _decide(twin, evidence, verdict, "confirmed")


def _replace_with_twin(draft: Claim, twin: Claim, verdict: Verdict) -> None:
    """The update says what another claim already does, so that one becomes the successor."""
    old = draft.replaces
    assert old is not None
    is_trusted = verdict.status is Claim.Status.ACTIVE
    if verdict.status in RECALLED and _may_replace(draft, old, is_trusted=is_trusted):
        _hand_over(old, twin, update=draft)


def _may_replace(new: Claim, old: Claim, *, is_trusted: bool) -> bool:
    if new.origin == Claim.Proposer.PERSON:
        return True
    # Models retire facts that are still true, so they only ever propose.
    if new.origin == Claim.Proposer.MODEL or new.author_id != old.author_id:
        return False
    return is_trusted or old.trusted_at is None or old.brain.is_personal
