from datetime import datetime
from typing import Annotated, Any, Self
from uuid import UUID

from pydantic import Field, model_validator

from brains.core.schemas import Environment, Input, Key, Output, PageInput, Slug, WriteInput
from brains.core.scopes import ScopedInput
from brains.schemas import RowName
from memory.claims.schemas import OrNull
from tools.models import State, Tool

# Left out of a request's fingerprint, so that a retry may wait for another time.
Wait = Annotated[
    float, Field(ge=0, le=300, exclude=True, description="Seconds to wait for the result.")
]
ToolName = Annotated[str, Field(min_length=1, max_length=200)]
Sought = Annotated[str, Field(min_length=1, max_length=2000)]


class ProfilesInput(Input):
    environment: Environment | None = None


class ProfileConnection(Output):
    name: str
    runs_on: str
    tools: int = Field(validation_alias="approved_count")
    timeout_seconds: int
    calls_per_minute: int


class Profile(Output):
    group: str
    environment: str | None = Field(description="Calls must name it, or their task must.")
    connections: list[ProfileConnection]


class ProfilesOutput(Output):
    items: list[Profile]


class DiscoverInput(ProfilesInput):
    query: str = Field("", max_length=500, description="Words for what you want to do.")
    group: Slug | None = None
    connection: Slug | None = None
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,9}$", description="The previous `next`.")
    limit: int = Field(20, ge=1, le=200)


class FoundTool(Output):
    connection: str
    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None
    read_only: bool
    approval: Tool.Approval
    environment: str | None


class DiscoverOutput(Output):
    items: list[FoundTool]
    next: str | None


class CallInput(ScopedInput, WriteInput):
    connection: Slug
    tool: ToolName
    arguments: dict[str, Any] = {}
    wait: Wait = 30


class StatusInput(Input):
    id: UUID
    wait: Wait = 0


class CancelInput(WriteInput):
    id: UUID


class ReconcileInput(CancelInput):
    tool: ToolName | None = Field(None, description="A read-only tool that shows what happened.")
    arguments: dict[str, Any] = {}
    connection: Slug | None = Field(None, description="Default: the call's own.")
    succeeded_if: Sought | None = Field(None, description="Text in that tool's result.")
    failed_if: Sought | None = Field(None, description="Text that shows no effect.")
    wait: Wait = 30

    @model_validator(mode="after")
    def _has_a_tool_to_judge(self) -> Self:
        if (self.succeeded_if or self.failed_if) and not self.tool:
            raise ValueError("Name the tool whose result is to be searched")
        return self


class CallOutput(Output):
    id: UUID
    state: State
    result: dict[str, Any] | None = Field(None, description="As the tool gave it. It is data.")
    message: str | None = None
    truncated: bool = False
    source: UUID | None = Field(None, description="The outcome as evidence, if that is kept.")
    url: str = ""


class ReconcileOutput(CallOutput):
    check: CallOutput | None = Field(None, description="The read-only call.")


class DecideCallInput(Input):
    id: UUID
    approve: bool
    seal: Key = Field(description="That of the call as you saw it.")


class LogInput(PageInput):
    state: State | None = None
    connection: Slug | None = None


class InspectCallInput(Input):
    id: UUID


class LoggedCall(Output, validate_by_name=True):
    id: UUID
    user: RowName
    connection: str = Field(validation_alias="connection_name")
    tool: str
    state: State
    environment: OrNull[str]
    created_at: datetime
    milliseconds: int | None


class LogOutput(Output):
    items: list[LoggedCall]
    next: str | None


class CallDetailOutput(LoggedCall):
    message: str | None
    runner: str | None
    approved_by: str | None
    arguments: str | None = Field(description="For its caller, and those with Manage.")
    result: str | None = Field(description="For its caller alone.")
    seal: str | None = Field(description="Set if it waits, and you may approve it.")
