"""Change a stored claim, keeping its revisions, conflicts and search index in step."""

from collections.abc import Iterable, Sequence
from uuid import UUID, uuid4

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from brains.core.database import Lock, advisory_lock
from memory.claims import journal
from memory.claims.anchors import anchor_to_evidence
from memory.claims.evidence import Evidence, Verdict
from memory.claims.predicates import find_predicate
from memory.language.comparison import fingerprint
from memory.language.sentences import content_terms
from memory.models import RECALLED, Citation, Claim, Conflict, Page, PageComparison, ReasonCode
from memory.search.index import index_claim, reindex_passages, update_link_keys

OUTDATED = "outdated"  # A revision's action when the text or code beneath it has changed.
# Enough to show that a claim is well supported, without growing for ever.
_MOST_CITATIONS = 24


def lock_claims(*brain_ids: int) -> None:
    """Lock these Brains' claims until commit, because a write compares them with each other."""
    for brain_id in sorted(set(brain_ids)):
        advisory_lock(Lock.CLAIMS, brain_id)


def set_text(claim: Claim, text: str) -> None:
    claim.text, claim.fingerprint = text, fingerprint(text)
    claim.terms = sorted(content_terms(text))


def revise(claim: Claim, verdict: Verdict, action: str, *, user: User | None = None) -> None:
    """Save the claim with the verdict's status, add a revision, and update the index."""
    journal.track(claim)
    claim.status, claim.reason, claim.reason_code = verdict.status, verdict.reason, verdict.code
    claim.basis = verdict.basis or claim.basis
    claim.revision += 1
    if claim.status == Claim.Status.ACTIVE:
        claim.trusted_at = claim.trusted_at or timezone.now()
    if not claim.is_current:
        claim.pinned = False
        Conflict.objects.filter(Q(claim=claim.pk) | Q(other=claim.pk)).delete()
    claim.save()
    claim.revisions.create(
        number=claim.revision,
        action=action,
        text=claim.text,
        status=claim.status,
        reason=claim.reason,
        reason_code=claim.reason_code,
        user=user,
    )
    index_claim(claim)


def cite(claim: Claim, evidence: Sequence[Evidence], *, is_repetition: bool = False) -> None:
    """Add the citations that a claim lacks. Those that came with a repetition give no anchors."""
    known = set(claim.citations.values_list("passage", "quote"))
    fresh = {(item.passage and item.passage.pk, item.quote): item for item in evidence}
    citations = [item.cite(claim) for key, item in fresh.items() if key not in known]
    for citation in citations:
        citation.is_repetition = is_repetition
    # A rejected claim needs every one, to keep each repetition of it out of recall.
    room = max(0, _MOST_CITATIONS - len(known)) if claim.is_current else None
    stored = Citation.objects.bulk_create(citations[:room])
    if not is_repetition:
        anchor_to_evidence(claim, stored)
    update_link_keys([claim])
    reindex_passages([item.passage.pk for item in evidence if item.passage])


def add_conflicts(pairs: Iterable[tuple[UUID, UUID]]) -> None:
    """Record that the first claim of each pair seems to contradict the second, earlier one."""
    rows = [Conflict(claim_id=later, other_id=earlier) for later, earlier in pairs]
    Conflict.objects.bulk_create(rows, ignore_conflicts=True)


def request_comparison(claim: Claim) -> None:
    """Queue the claim's comparison with its neighbours. Nothing may be embedded under the lock."""
    if claim.kind == Claim.Kind.HANDOVER or claim.status not in RECALLED:
        return
    # A job that has yet to finish another claim will come to this one too.
    if not Claim.objects.filter(brain=claim.brain_id, awaits_comparison=True).exists():
        async_task("memory.tasks.compare_claims", claim.brain_id)
    claim.awaits_comparison = True
    claim.save(update_fields=["awaits_comparison"])


def request_page_comparison(claim: Claim) -> None:
    """Queue a claim's comparison with the wiki's pages, if its Brain has any."""
    pages = Page.objects.filter(brain=claim.brain_id)
    if claim.status != Claim.Status.ACTIVE or not pages.exists():
        return
    if not PageComparison.objects.filter(claim__brain=claim.brain_id).exists():
        async_task("memory.tasks.compare_with_pages", claim.brain_id)
    PageComparison.objects.create(claim=claim)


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


def reinstate_predecessors(claim: Claim) -> None:
    """Bring back the claims that a rejected claim had replaced."""
    for old in claim.superseded.filter(status=Claim.Status.SUPERSEDED):
        reinstate(old, "The claim that replaced it was rejected.")


def reinstate(old: Claim, reason: str) -> None:
    """Bring back a claim that has lost its successor."""
    verdict = last_live_verdict(old)
    if old.reason_code != ReasonCode.LATER_VALUE:
        # Somebody thought it wrong, so it does not return to recall unseen.
        verdict = Verdict(Claim.Status.HELD, reason, ReasonCode.REPLACEMENT_REJECTED)
    old.superseded_by = old.valid_until = None
    revise(old, verdict, "reinstated")
    update_timeline(old)


def last_live_verdict(claim: Claim) -> Verdict:
    """Return the verdict that a claim had before it became history."""
    revision = claim.revisions.filter(status__in=[*RECALLED, Claim.Status.HELD]).last()
    return Verdict.of(revision) if revision else Verdict(Claim.Status.ACTIVE)


def update_timeline(claim: Claim) -> None:
    """End each value of the claim's subject and predicate where the next one begins.

    They are ordered by when they became true, whatever order they arrived in.
    """
    # A value that was forgotten still ended the one before it.
    statuses = [*RECALLED, Claim.Status.SUPERSEDED, Claim.Status.FORGOTTEN]
    stored = _timeline_of(claim).filter(status__in=statuses).order_by("valid_from", "created_at")
    values = [claim if value.pk == claim.pk else value for value in stored]
    for index, value in enumerate(values):
        successor = next((later for later in values[index + 1 :] if _may_end(later, value)), None)
        if successor is None or value.status == Claim.Status.FORGOTTEN:
            continue
        if value.valid_until and value.valid_until <= successor.valid_from:
            continue
        resumes = value.restated_at and value.restated_at > successor.valid_from
        if resumes:
            _resume(value)
        supersede(value, successor, "A later value replaced it.", code=ReasonCode.LATER_VALUE)
        if resumes:
            update_timeline(claim)
            return


def competing_values(claim: Claim) -> QuerySet[Claim]:
    """Select the other active values of the claim's subject and predicate, up to its time."""
    others = _timeline_of(claim).exclude(Q(value__iexact=claim.value) | Q(pk=claim.pk))
    return others.filter(status=Claim.Status.ACTIVE, valid_from__lte=claim.valid_from)


def _resume(value: Claim) -> None:
    """Copy a value that was restated after its successor began, so that it holds again."""
    assert value.restated_at is not None
    journal.track(value)
    resumed = Claim.objects.get(pk=value.pk)
    resumed.pk, resumed._state.adding, resumed.revision = uuid4(), True, 0
    resumed.valid_from, resumed.restated_at, value.restated_at = value.restated_at, None, None
    revise(resumed, Verdict.of(value), "recorded")
    value.citations.filter(is_repetition=True).update(claim=resumed, is_repetition=False)


def _timeline_of(claim: Claim) -> QuerySet[Claim]:
    """Select the claims of this subject, predicate and scope, if only one can hold at a time."""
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


def _may_end(new: Claim, old: Claim) -> bool:
    """Return whether a later value is trusted enough to supersede an earlier one."""
    if new.trusted_at:
        return not new.conflicts.filter(other=old).exists()
    if new.status == Claim.Status.FORGOTTEN and last_live_verdict(new).status == Claim.Status.HELD:
        return False
    return new.author_id == old.author_id and (not old.trusted_at or new.brain.is_personal)
