"""Saving a claim's next state, so that history, conflicts and the index never fall behind."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone
from django_q.tasks import async_task

from brains.locks import hold_until_commit
from memory.claims import journal
from memory.claims.anchoring import anchor_to_evidence
from memory.claims.evidence import Evidence
from memory.claims.verdicts import Verdict
from memory.language.comparison import fingerprint
from memory.language.stance import content_terms
from memory.models import RECALLED, Citation, Claim, Conflict
from memory.recall import indexing

OUTDATED = "outdated"
# Enough to show that a claim is well supported, without growing for ever.
_MOST_CITATIONS = 24


def lock_claims(*brain_ids: int) -> None:
    """Claims are compared with each other, so a Brain's are changed by one writer at a time."""
    for brain_id in sorted(set(brain_ids)):
        hold_until_commit("claims", brain_id)


def set_text(claim: Claim, text: str) -> None:
    claim.text, claim.fingerprint = text, fingerprint(text)
    claim.terms = sorted(content_terms(text))


def revise(claim: Claim, verdict: Verdict, action: str, *, user: User | None = None) -> None:
    journal.note(claim)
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
    indexing.index_claim(claim)


def request_comparison(claim: Claim) -> None:
    """Have a job compare it with its neighbours, since nothing may be embedded under the lock."""
    if claim.kind == Claim.Kind.HANDOVER or claim.status not in RECALLED:
        return
    # A job that has yet to finish another claim will come to this one too.
    if not Claim.objects.filter(brain=claim.brain_id, awaits_comparison=True).exists():
        async_task("memory.tasks.compare_claims", claim.brain_id)
    claim.awaits_comparison = True
    claim.save(update_fields=["awaits_comparison"])


def cite(claim: Claim, evidence: Sequence[Evidence], *, is_repetition: bool = False) -> None:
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
    indexing.retie([claim])
    indexing.reindex_passages([item.passage.pk for item in evidence if item.passage])
