"""Inputs and outputs of the operations that review claims."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from brains.core.schemas import (
    Count,
    Label,
    Output,
    PageInput,
    StrictModel,
    WriteInput,
    require_content,
    scrubbed,
)
from brains.core.scopes import ScopedInput
from memory.claims.schemas import ClaimDetailOutput, ClaimOutput, Statement, Value
from memory.links import ClaimId, SourceId
from memory.models import Claim

Reason = Annotated[str, StringConstraints(max_length=1000), scrubbed(1000)]
GivenReason = Annotated[Reason, AfterValidator(require_content)]
SeenRevision = Annotated[
    Count | None, Field(description="The revision that you read. If it has changed, you get 409.")
]


class HistoryInput(ScopedInput):
    id: ClaimId | None = Field(
        None, description="A claim, for what it replaced and what replaced it."
    )
    subject: Label | None = None
    predicate: Label | None = None

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.id or self.subject or self.predicate):
            raise ValueError("Give a claim's id, or a subject or predicate")
        return self


class HistoryOutput(Output):
    items: list[ClaimDetailOutput] = Field(description="Oldest first.")

    def for_model(self) -> dict[str, Any]:
        return {"items": [claim.for_model() for claim in self.items]}


class ReviewInput(PageInput):
    unverified: bool = Field(
        False, description="List unverified claims, not held and flagged ones."
    )
    retired: bool = Field(False, description="List the unreviewed claims of retired rules.")


class DecisionOutput(Output):
    id: UUID
    action: str
    claim: UUID = Field(description="The first claim that it changed.")
    text: str
    others: int = Field(description="How many more claims it changed.")
    at: datetime


class ReviewOutput(Output):
    items: list[ClaimDetailOutput]
    next: str | None
    waiting: int
    unverified: int
    retired: int
    decisions: list[DecisionOutput] = Field(description="Your latest, for memory.undo.")


class ReceiptsInput(PageInput):
    id: ClaimId


class ReceiptOutput(Output):
    task: UUID
    user: str
    occasion: str
    why: str
    scores: dict[str, float]
    at: datetime


class ReceiptsOutput(Output):
    items: list[ReceiptOutput]
    next: str | None


class DecisionInput(WriteInput):
    id: ClaimId
    revision: SeenRevision = None
    reason: Reason = ""


class AcceptInput(DecisionInput):
    replace: bool = Field(False, description="Also supersede the claims that it contradicts.")


class CorrectInput(DecisionInput):
    text: Statement
    kind: Claim.Kind | None = None
    value: Value | None = None
    applies_when: Label | None = None


class WithdrawInput(DecisionInput):
    reason: GivenReason = Field()


class PinInput(DecisionInput):
    pinned: bool = True


class Target(StrictModel):
    id: ClaimId
    revision: SeenRevision = None
    text: Statement | None = Field(None, description="The new wording, when correcting.")


class CurateInput(WriteInput):
    action: Literal["accept", "correct", "withdraw", "restore", "pin", "unpin", "dismiss", "retire"]
    claims: list[Target] = Field(min_length=1, max_length=200)
    keep_both: bool = Field(True, description="If not, accept refuses a claim that has a rival.")
    reason: Reason = ""

    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        if self.action == "withdraw" and not self.reason:
            raise ValueError("Give a reason for withdrawing")
        if any(bool(claim.text) != (self.action == "correct") for claim in self.claims):
            raise ValueError("Give each claim a text when correcting, and only then")
        return self


class WithdrawLearnedInput(WriteInput):
    source: SourceId | None = Field(None, description="A session or another source.")
    device: UUID | None = None
    reason: GivenReason

    @model_validator(mode="after")
    def _names_one_origin(self) -> Self:
        if bool(self.source) == bool(self.device):
            raise ValueError("Give either source or device")
        return self


class UndoInput(WriteInput):
    decision: UUID | None = Field(
        None, description="One of memory.review's `decisions`. Default: your latest."
    )


class CuratedOutput(Output):
    items: list[ClaimOutput]
