from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field, StringConstraints, WithJsonSchema

from brains.core import schemas as core
from brains.core.schemas import Input, Key, Label, Output, PageInput, RepositoryKey, WriteInput
from brains.models import Role, Token
from brains.schemas import Name
from memory.claims.schemas import AnchorOutput
from memory.sources.capture import Event
from skills.schemas import Holdings, Manifest

DeliveryKey = Annotated[str, StringConstraints(min_length=1, max_length=64)]


class StartInput(BaseModel):
    device_name: Name
    device_key: str = Field(
        "", pattern=r"^[0-9a-f]{0,64}$", description="Random, and the same each time it pairs."
    )
    kind: Token.Kind = Token.Kind.AGENT


class StartOutput(Output):
    device_code: str
    user_code: str
    verification_url: str
    interval: int
    expires_in: int


class PollInput(BaseModel):
    device_code: Key


# Until it is approved, the answer holds only the status.
class PollOutput(Output, json_schema_serialization_defaults_required=False):
    status: Literal["pending", "approved", "denied", "expired"]
    token: str | None = None
    brain: str | None = None
    brain_name: str | None = None
    username: str | None = None
    role: Role | None = None


class DecideInput(Input):
    code: Key
    approve: bool


class DecideOutput(Output):
    device_name: str


class HostSession(BaseModel):
    host: core.Host
    id: str = Field(min_length=1, max_length=200)
    repository: RepositoryKey | None = None
    aliases: list[RepositoryKey] = Field([], max_length=10)
    formerly: list[RepositoryKey] = Field([], max_length=10, description="Its earlier remotes.")
    branch: Label | None = None
    unmerged: bool = Field(False, description="Whether that is other than the default branch.")
    folder: Label | None = Field(None, description="The package of a monorepo where it began.")
    environment: core.Environment | None = None

    @property
    def unmerged_branch(self) -> str:
        return (self.branch or "") if self.unmerged else ""


class PluginInput(Input, extra="ignore"):  # A teammate's client may be newer than this server.
    session: HostSession
    lost: list[DeliveryKey] = Field(
        [], max_length=50, description="The `delivery` of each answer that never reached the agent."
    )


class ContextInput(PluginInput):
    event: Literal[
        "session_start",
        "subagent_start",
        "prompt",
        "file_read",
        "file_edit",
        "command",
        "command_failed",
        "tool_use",
    ]
    source: Key | None = Field(None, description="Why it starts: startup, resume, compact, clear.")
    prompt: core.LongText = ""
    paths: list[Annotated[str, StringConstraints(max_length=4000)]] = Field([], max_length=200)
    command: core.LongText = ""
    output: core.LongText = Field("", description="What the failed command printed.")
    in_subagent: bool = False
    subagent: Label = Field("", description="The subagent's id, since each has its own context.")
    delivery: str = Field("", max_length=64, description="The hook's name for this request.")
    has_bridge: bool = Field(False, description="If not, a briefing tells the agent its `task`.")
    defers: bool = Field(False, description="At a start: keep its context for the first prompt.")
    loaded_files: list[Label] = Field(
        ["AGENTS.md"], max_length=20, description="The instruction files that the host reads."
    )
    checkout: str = Field(
        "", pattern=r"^[0-9a-f]{0,64}$", description="A key for a folder that has no `repository`."
    )
    skills: Holdings | None = Field(None, description="Send it to be told of changed skills.")


class AnchoredItem(Output):
    id: str
    url: str
    repository: str | None
    branch: str | None
    anchors: list[AnchorOutput]


class ContextOutput(Output):
    task: UUID
    context: str
    summary: str = Field(description="One line for the user on what was recalled, or nothing.")
    briefed: bool = Field(description="Whether `context` holds the main agent's briefing.")
    items: list[AnchoredItem] = Field(description="For the client to check in its checkout.")
    captures: bool = Field(description="Whether this token may post events.")
    checkpoints: bool = Field(description="Whether the agent may be asked to save what lasts.")
    upkeep: bool = Field(description="At a start: whether checkout.inspect has anything to check.")
    skills: Manifest | None = Field(description="Null while the client's are current.")


class CaptureInput(PluginInput, WriteInput):
    # Checked one by one later, so that a bad event cannot take its batch down with it.
    events: list[Annotated[Any, WithJsonSchema(Event.model_json_schema())]] = Field(max_length=500)
    backfill: bool = Field(False, description="They come from a transcript, not from hooks.")


class Rejection(Output):
    id: str | None
    reason: str


class CaptureOutput(Output):
    accepted: int
    duplicates: int
    rejected: list[Rejection]
    notes_waiting: bool = Field(description="Whether the session's next hook should ask for them.")


class BackfilledInput(PageInput):
    since: core.Moment | None = Field(None, description="Leave out sessions that ended earlier.")


class BackfilledSession(Output):
    id: UUID = Field(description="Its source, for source.inspect.")
    task: UUID
    host: str
    last_event_at: datetime
    passages: int = Field(description="The position that its next passage would have.")
    size: int = Field(description="In bytes, with results clipped and without outside content.")


class BackfilledOutput(Output):
    items: list[BackfilledSession]
    next: str | None
