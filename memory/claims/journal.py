"""Record what a review decision changes, so that `memory.undo` can take it back.

A decision may also reach conflicting, replaced and duplicate claims, so every writer calls `track`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.db.models import Q
from pydantic import BaseModel

from brains.core.actors import Actor
from memory.models import Anchor, Change, Citation, Claim, Conflict, Decision, open_disputes

COLUMNS = ("pinned", "reviewed_at", "trusted_at", "restated_at", "valid_until", "superseded_by_id")


class ClaimState(BaseModel):
    """What undoing restores, beside the revision. It holds no text, so it needs no erasing."""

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
class _Journal:
    # None stands for a claim that the decision made.
    before: dict[UUID, ClaimState | None] = field(default_factory=dict)
    is_reversible: bool = True


_current: ContextVar[_Journal | None] = ContextVar("journal", default=None)


@contextmanager
def undoable(actor: Actor, action: str) -> Iterator[None]:
    """Record what the block changes as one decision, or as part of the one under way."""
    if _current.get():
        yield
        return
    journal = _Journal()
    token = _current.set(journal)
    try:
        yield
    finally:
        _current.reset(token)
    decision = Decision(
        brain=actor.brain, user=actor.user, action=action, is_reversible=journal.is_reversible
    )
    changes = [
        Change(
            decision=decision,
            claim_id=claim_id,
            revision=after.revision,
            before=before.model_dump(mode="json") if before else None,
            after=after.model_dump(mode="json"),
        )
        for claim_id, before in journal.before.items()
        if (after := _state_of(claim_id)) and after != before
    ]
    if changes:
        decision.save()
        Change.objects.bulk_create(changes)


def track(claim: Claim) -> None:
    """Remember the claim's stored state. Call it before writing. Outside a decision it is idle."""
    journal = _current.get()
    if journal and claim.pk not in journal.before:
        journal.before[claim.pk] = _state_of(claim.pk)


def mark_irreversible() -> None:
    if journal := _current.get():
        journal.is_reversible = False


def _state_of(claim_id: UUID) -> ClaimState | None:
    row = Claim.objects.filter(pk=claim_id).values("revision", *COLUMNS).first()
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
