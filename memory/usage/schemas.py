from pydantic import Field

from brains.shapes import Output, PageInput, WriteInput
from memory.claims.schemas import ClaimOutput
from memory.curation.schemas import Reason
from memory.models import Feedback
from memory.short_ids import ClaimId


class FeedbackInput(WriteInput):
    id: ClaimId
    verdict: Feedback.Verdict
    reason: Reason | None = Field(None, description="What you saw, for the person who reviews it.")


class UsageInput(PageInput):
    """`cursor` and `limit` page through the idle claims."""

    days: int = Field(30, ge=1, le=3650, description="The period of the figures.")
    idle_days: int = Field(90, ge=30, le=3650, description="How long an idle claim was not needed.")


class CostOutput(Output):
    occasion: str
    label: str
    deliveries: int
    bytes: int
    bytes_per_session: int


class CountedClaimOutput(ClaimOutput):
    count: int


class CountedClaimsOutput(Output):
    total: int = Field(description="How many claims there are.")
    items: list[CountedClaimOutput] = Field(description="Those with the highest counts.")


class IdleClaimsOutput(Output):
    total: int
    items: list[ClaimOutput]
    next: str | None


class UsageOutput(Output):
    days: int
    idle_days: int
    sessions: int = Field(description="The tasks to which hooks delivered memory.")
    bytes_per_session: int
    costs: list[CostOutput]
    opened: CountedClaimsOutput
    helped: CountedClaimsOutput
    disputed: CountedClaimsOutput = Field(description="Those still in Review, however old.")
    idle: IdleClaimsOutput
