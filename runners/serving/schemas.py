from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import AliasPath, Field, FiniteFloat, field_validator

from brains.core.schemas import Count, Input, Key, Output, Slug, WriteInput
from brains.schemas import RowName
from memory.claims.schemas import OrNull
from recollect_client._shared.upstream.model import MOST_TOOLS, PROGRESS_CHARACTERS
from tools.models import State

_PARTS = {
    "name": str,
    "description": str,
    "inputSchema": dict,
    "outputSchema": dict,
    "annotations": dict,
}


class RunnerInput(Input, extra="ignore"):  # A runner may be newer than this server.
    instance: UUID = Field(description="Chosen by the runner's process as it starts.")


class HelloInput(RunnerInput):
    name: Slug | None = Field(None, description="Without one, it serves its own device only.")
    version: str = Field("", max_length=40)


class RunnerTarget(Output):
    """A runner starts it only if its operator has allowed exactly this."""

    connection: str = Field(validation_alias="name")
    version: int
    url: str
    command: list[str]


class TargetsOutput(Output):
    items: list[RunnerTarget]


class WorkInput(RunnerInput):
    holding: list[UUID] = Field([], max_length=100, description="Calls whose leases to renew.")
    cancelled: list[UUID] = Field([], max_length=100, description="Those it has been told to stop.")
    room: int = Field(1, ge=0, le=100, description="How many more calls it can take.")
    discovering: list[Key] = Field([], max_length=1000)
    wait: float = Field(0, ge=0, le=10)


class Order(Output):
    id: UUID
    fence: int
    target: RunnerTarget = Field(validation_alias="connection")
    tool: str
    caller: int = Field(
        validation_alias="user_id", description="Callers do not share a server's session."
    )


class WorkOutput(Output):
    calls: list[Order]
    discover: list[RunnerTarget]
    cancel: list[UUID]


class HeldInput(Input, extra="ignore"):
    id: UUID
    fence: Count


class StartCallInput(HeldInput, RunnerInput):
    digest: Key = Field(description="Of the tool, as its server has just listed it.")


class StartCallOutput(Output):
    go: bool
    arguments: dict[str, Any] = {}
    timeout_seconds: int = 0


class ProgressInput(HeldInput, RunnerInput):
    progress: FiniteFloat
    total: FiniteFloat | None = None
    message: str | None = Field(None, max_length=PROGRESS_CHARACTERS)


class FinishCallInput(HeldInput):
    state: Literal["succeeded", "tool_error", "unknown", "failed"]
    result: dict[str, Any] | None = None
    message: str = Field("", max_length=2000)
    truncated: bool = False


class FinishCallOutput(Output):
    state: State | None = Field(description="The call's own. Null if the outcome is outdated.")


class ListingInput(RunnerInput):
    connection: Slug
    version: Count
    tools: list[dict[str, Any]] = Field([], max_length=MOST_TOOLS)
    problem: str = Field("", max_length=2000)

    @field_validator("tools")
    @classmethod
    def _are_tools(cls, tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for tool in tools:
            fit = (isinstance(tool[key], kind) for key, kind in _PARTS.items() if key in tool)
            if "name" not in tool or not all(fit):
                raise ValueError("Give the tools as MCP lists them")
        return tools


class RemoveInput(WriteInput):
    id: UUID


class RunnerOutput(Output, validate_by_name=True):
    id: UUID
    name: OrNull[str]
    device: RowName
    operator: str = Field(validation_alias=AliasPath("device", "user", "username"))
    version: str
    online: bool = Field(validation_alias="is_online")
    seen_at: datetime


class RunnersOutput(Output):
    items: list[RunnerOutput]
