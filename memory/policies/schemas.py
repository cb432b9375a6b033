"""Inputs and outputs of the operations on a Brain's policies."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from brains.core.schemas import Key, Output, WriteInput
from memory.models.policies import LEAST_DAILY_TOKENS, ModelFault, Sendable

# Below the least, hardly an item fits. Claude Code takes 10,000 characters from a hook.
LEAST_BYTES, LEAST_BRIEFING_BYTES, MOST_BYTES = 500, 1000, 9000

EventKind = Literal["prompt", "reply", "command", "edit", "read", "tool"]
Patterns = Annotated[
    list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]],
    Field(max_length=100),
]


class SetCaptureInput(WriteInput):
    """What is left out stays as it is."""

    excluded_kinds: list[EventKind] | None = Field(None, max_length=20)
    excluded_tools: Patterns | None = Field(None, description="Such as WebFetch or mcp__hr__*.")
    excluded_paths: Patterns | None = Field(None, description="Such as customers/ or *.csv.")
    max_characters: int | None = Field(None, ge=200, le=16_000)
    retention_days: int | None = Field(None, ge=1, le=36_500)
    share_sessions: bool | None = Field(None, description="Those that begin from now on.")


class CapturePolicyOutput(Output):
    excluded_kinds: list[str]
    excluded_tools: list[str]
    excluded_paths: list[str]
    max_characters: int
    retention_days: int
    share_sessions: bool


class SetLearningInput(WriteInput):
    """What is left out stays as it is."""

    checkpoints: bool | None = Field(None, description="Ask members' agents to save what lasts.")
    review_findings: bool | None = Field(
        None, description="Share what rests only on an agent's words once it is reviewed."
    )


class LearningPolicyOutput(Output):
    checkpoints: bool
    review_findings: bool


class SetBudgetsInput(WriteInput):
    """What is left out stays as it is."""

    briefing_bytes: int | None = Field(None, ge=LEAST_BRIEFING_BYTES, le=MOST_BYTES)
    prompt_bytes: int | None = Field(None, ge=LEAST_BYTES, le=MOST_BYTES)
    action_bytes: int | None = Field(None, ge=LEAST_BYTES, le=MOST_BYTES)


class BudgetsOutput(Output):
    briefing_bytes: int
    prompt_bytes: int
    action_bytes: int


class SetModelInput(WriteInput):
    """What is left out stays as it is."""

    enabled: bool | None = None
    provider: Key | None = Field(None, description="One that is granted to the Brain.")
    model: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] | None = None
    may_send: list[Sendable] | None = Field(None, max_length=20)
    daily_tokens: int | None = Field(None, ge=LEAST_DAILY_TOKENS, le=1_000_000_000)


class SetAsideOutput(Output):
    cause: ModelFault
    message: str
    windows: int
    claims: int


class GrantOutput(Output):
    provider: str
    models: list[str] = Field(description="Empty for any.")
    daily_tokens: int


class ModelPolicyOutput(Output):
    enabled: bool
    provider: str | None
    providers: list[str] = Field(description="Those that are granted to the Brain.")
    grants: list[GrantOutput] = []
    model: str
    may_send: list[str]
    daily_tokens: int
    spent_today: int
    backlog: int
    set_aside: list[SetAsideOutput] = Field(
        description="Work that got no usable answer, by cause. It is not part of the backlog."
    )
    last_success_at: datetime | None
    last_error: str | None
    last_error_at: datetime | None
    stall: str | None = Field(description="Why the backlog is not moving, if it is not.")


class PoliciesOutput(Output):
    capture: CapturePolicyOutput
    # With defaults, because a request_id may bring back an answer that lacks them.
    learning: LearningPolicyOutput = LearningPolicyOutput(checkpoints=True, review_findings=False)
    budgets: BudgetsOutput = BudgetsOutput(
        briefing_bytes=5000, prompt_bytes=2000, action_bytes=1500
    )
    model: ModelPolicyOutput


class SetRecallInput(WriteInput):
    threshold: float | None = Field(ge=0, le=1, description="Null for the default.")


class RecallPolicyOutput(Output):
    threshold: float = Field(description="The least similarity that counts as related.")
