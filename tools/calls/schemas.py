from datetime import datetime
from typing import Annotated, Any, Self
from uuid import UUID

from pydantic import Field, FiniteFloat, model_validator

from brains.core.schemas import Environment, Input, Key, Output, PageInput, Slug, WriteInput
from brains.core.scopes import ScopedInput
from brains.schemas import RowName
from memory.claims.schemas import OrNull
from recollect_client._shared.upstream.model import PROGRESS_CHARACTERS
from tools.calls.trimming import trim_schema
from tools.models import State, Tool

# Left out of a request's fingerprint, so that a retry may wait for another time.
Wait = Annotated[
    float, Field(ge=0, le=300, exclude=True, description="Seconds to wait for the result.")
]
ToolName = Annotated[str, Field(min_length=1, max_length=200)]
Sought = Annotated[str, Field(min_length=1, max_length=2000)]

# Each costs a model some hundreds of tokens, so it gets only the names of the others.
_TOOLS_IN_FULL = 5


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
    rules: list[str] = Field(description="Limits on its arguments. A call must keep them all.")

    def for_model(self) -> dict[str, Any]:
        """Return only what is needed to call the tool, and to choose how."""
        unusual = {
            "read_only": self.read_only,
            "approval": self.approval != Tool.Approval.NONE and self.approval.value,
            "environment": self.environment,
            "rules": self.rules,
        }
        return {
            "connection": self.connection,
            "tool": self.name,
            "description": self.description,
            "arguments": trim_schema(self.input_schema),
            **{name: value for name, value in unusual.items() if value},
        }


class DiscoverOutput(Output):
    items: list[FoundTool]
    next: str | None

    def for_model(self) -> dict[str, Any] | str:
        if not self.items:
            return "No tool that you may use matches. Try other words, or none to list them."
        best, rest = self.items[:_TOOLS_IN_FULL], self.items[_TOOLS_IN_FULL:]
        answer = {
            "items": [tool.for_model() for tool in best],
            "more": [f"{tool.connection}.{tool.name}" for tool in rest],
            "next": self.next,
        }
        return {name: value for name, value in answer.items() if value}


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


class Progress(Output):
    progress: FiniteFloat
    total: FiniteFloat | None = None
    message: str | None = Field(None, max_length=PROGRESS_CHARACTERS)


class CallOutput(Output):
    id: UUID
    state: State
    result: dict[str, Any] | None = Field(None, description="As the tool gave it. It is data.")
    message: str | None = None
    truncated: bool = False
    source: UUID | None = Field(None, description="The outcome as evidence, if that is kept.")
    url: str = ""
    progress: Progress | None = Field(None, description="The tool's last word, while it runs.")


class ReconcileOutput(CallOutput):
    check: CallOutput | None = Field(None, description="The read-only call.")


class DecideCallInput(Input):
    id: UUID
    approve: bool
    seal: Key = Field(description="That of the call as you saw it.")


class LogInput(PageInput):
    state: State | None = None
    connection: Slug | None = None
    tool: ToolName | None = None


class CallUsageInput(Input):
    days: int = Field(7, ge=1, le=366)
    connection: Slug | None = None
    tool: ToolName | None = None


class ToolUsage(Output):
    connection: str = Field(validation_alias="connection_name")
    tool: str
    calls: int
    users: int
    errors: int = Field(description="Calls that ended as tool_error, failed or unknown.")
    median_ms: int | None = Field(description="From sending to the answer, of those answered.")
    p95_ms: int | None
    last_called_at: datetime


class CallUsageOutput(Output):
    items: list[ToolUsage] = Field(description="The most used first.")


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
    progress: Progress | None = Field(description="For its caller alone.")
    approved_by: str | None
    arguments: str | None = Field(description="For its caller, and those with Manage.")
    result: str | None = Field(description="For its caller alone.")
    seal: str | None = Field(description="Set if it waits, and you may approve it.")
