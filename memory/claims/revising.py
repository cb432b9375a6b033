"""Saving a claim's next state, so that history, conflicts and the index never fall behind.

Which claim supersedes which. Event time decides, whatever order they arrived in.

How claims stood before a person's decision touched them, so that it can be undone.

One decision may reach rivals, predecessors and twins, so each is noted where it is changed.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID, uuid4

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone
from django_q.tasks import async_task
from pydantic import BaseModel

from brains.core.database import advisory_lock
from memory.claims.anchors import anchor_to_evidence
from memory.claims.evidence import ACTIVE, Evidence, Verdict
from memory.claims.predicates import find_predicate
from memory.language.comparison import fingerprint
from memory.language.sentences import content_terms
from memory.models import RECALLED, Anchor, Citation, Claim, Conflict, ReasonCode, open_disputes
from memory.search.index import index_claim, reindex_passages, update_link_keys

OUTDATED = "outdated"
# Enough to show that a claim is well supported, without growing for ever.
_MOST_CITATIONS = 24

FIELDS = ("pinned", "reviewed_at", "trusted_at", "restated_at", "valid_until", "superseded_by_id")


def lock_claims(*brain_ids: int) -> None:
    """Claims are compared with each other, so a Brain's are changed by one writer at a time."""
    for brain_id in sorted(set(brain_ids)):
        advisory_lock("claims", brain_id)


def set_text(claim: Claim, text: str) -> None:
    claim.text, claim.fingerprint = text, fingerprint(text)
    claim.terms = sorted(content_terms(text))


def revise(claim: Claim, verdict: Verdict, action: str, *, user: User | None = None) -> None:
    note(claim)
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
    update_link_keys([claim])
    reindex_passages([item.passage.pk for item in evidence if item.passage])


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
    note(value)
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


class ClaimState(BaseModel):
    """Ids and times only, so it needs no erasing. Status and reason are in the revision."""

    revision: int
    pinned: bool
    reviewed_at: datetime | None
    trusted_at: datetime | None
    restated_at: datetime | None
    valid_until: datetime | None
    superseded_by_id: UUID | None
    conflicts: list[tuple[UUID, UUID]]
    gone_anchors: list[int]
    repetitions: list[int]
    disputes: list[int] = []


@dataclass
class Journal:
    # None stands for a claim that the decision made.
    before: dict[UUID, ClaimState | None] = field(default_factory=dict)
    is_reversible: bool = True


_open: ContextVar[Journal | None] = ContextVar("journal", default=None)


def is_open() -> bool:
    return _open.get() is not None


@contextmanager
def keep() -> Iterator[Journal]:
    journal = Journal()
    token = _open.set(journal)
    try:
        yield journal
    finally:
        _open.reset(token)


def note(claim: Claim) -> None:
    """Call it before the first write. It does nothing outside a decision."""
    journal = _open.get()
    if journal and claim.pk not in journal.before:
        journal.before[claim.pk] = state_of(claim.pk)


def note_irreversible() -> None:
    if journal := _open.get():
        journal.is_reversible = False


def state_of(claim_id: UUID) -> ClaimState | None:
    row = Claim.objects.filter(pk=claim_id).values("revision", *FIELDS).first()
    if row is None:
        return None
    conflicts = Conflict.objects.filter(Q(claim=claim_id) | Q(other=claim_id)).order_by("pk")
    gone = Anchor.in_force.filter(claim=claim_id, is_gone=True)
    repetitions = Citation.objects.filter(claim=claim_id, is_repetition=True)
    return ClaimState(
        **row,
        conflicts=list(conflicts.values_list("claim", "other")),
        gone_anchors=list(gone.values_list("pk", flat=True)),
        repetitions=list(repetitions.values_list("pk", flat=True)),
        disputes=list(open_disputes().filter(claim=claim_id).values_list("pk", flat=True)),
    )
