"""Inputs and outputs of the operations that keep pages current."""

from datetime import date, datetime
from typing import Literal
from uuid import UUID

from pydantic import Field

from brains.core.schemas import Count, Input, Output, WriteInput

LONGEST_INTERVAL = 3650


class AssignPageInput(WriteInput):
    """What is left out stays as it is, and null clears it."""

    id: UUID
    owner: str | None = Field(None, max_length=150, description="A writer's username.")
    review_on: date | None = None
    review_every: int | None = Field(
        None, ge=1, le=LONGEST_INTERVAL, description="The days from one review to the next."
    )


class ReviewPageInput(WriteInput):
    id: UUID


class DismissMarkInput(WriteInput):
    id: UUID = Field(description="The page's.")
    mark: UUID


class ListAttentionInput(Input):
    mine: bool = Field(False, description="Only the pages that you own.")
    start: Count = Field(0, description="How many pages to skip.")
    limit: int = Field(50, ge=1, le=200)


class PlaceOutput(Output):
    line: int
    quote: str
    heading: str | None
    anchor: str | None


class MarkOutput(Output):
    id: UUID = Field(description="For a dispute, this is the claim's id.")
    kind: Literal["file", "symbol", "claim"]
    reason: str
    places: list[PlaceOutput]
    moved_to: str | None = None
    repository: str | None = None
    commit: str | None = Field(None, description="The first snapshot that lacked it.")
    claim_url: str | None = None


class UpkeepOutput(Output):
    owner: str | None
    review_on: date | None
    review_every: int | None
    is_review_due: bool
    reviewed_at: datetime | None
    reviewed_by: str | None
    marks: list[MarkOutput] = Field(description="Why its newest revision may be outdated.")


class AttentionOutput(Output):
    id: UUID
    title: str
    url: str
    brain: str = Field(description="Its Brain's slug.")
    brain_name: str
    owner: str | None
    review_on: date | None
    is_review_due: bool
    reasons: list[str] = Field(description="Those of its marks.")


class AttentionListOutput(Output):
    items: list[AttentionOutput]
    total: int
    next: int | None = Field(description="Pass it as `start` to read on.")
