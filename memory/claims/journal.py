"""How claims stood before a person's decision touched them, so that it can be undone.

One decision may reach rivals, predecessors and twins, so each is noted where it is changed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.db.models import Q
from pydantic import BaseModel

from memory.models import Anchor, Citation, Claim, Conflict, open_disputes

FIELDS = ("pinned", "reviewed_at", "trusted_at", "restated_at", "valid_until", "superseded_by_id")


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
