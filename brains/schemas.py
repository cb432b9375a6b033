from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from brains.core.schemas import Environment, Input, Key, Label, Output, RepositoryKey, WriteInput
from brains.models import Invitation, Role, Token

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
# A related row, such as a user or a device, given by its name.
RowName = Annotated[str, BeforeValidator(str)]


class CreateBrainInput(WriteInput):
    name: Name
    description: str = Field("", max_length=300)


class UpdateBrainInput(WriteInput):
    """What is left out stays as it is."""

    name: Name | None = None
    description: str | None = Field(None, max_length=300)
    slug: str | None = Field(
        None, pattern=r"^[-a-zA-Z0-9_]{1,60}$", description="Earlier addresses go on working."
    )


class BrainOutput(Output):
    slug: str
    name: str
    description: str


class MemberInput(WriteInput):
    user: Key | None = Field(None, description="A username.")
    team: Key | None = Field(None, description="A group's name.")

    @model_validator(mode="after")
    def _names_one_holder(self) -> Self:
        if bool(self.user) == bool(self.team):
            raise ValueError("Give either user or team")
        return self


class GrantRoleInput(MemberInput):
    role: Role


class Member(Output):
    user: str | None = None
    team: str | None = None
    role: Role


class MembersOutput(Output):
    items: list[Member]


class CreateInvitationInput(Input):
    role: Role
    label: Label = Field("", description="Who it is for. Only managers see it.")
    days: int = Field(7, ge=1, le=30, description="How long the link works.")


class RevokeInvitationInput(WriteInput):
    id: UUID


class InvitationOutput(Output):
    id: UUID
    role: Role
    label: str
    state: Invitation.State
    created_by: RowName
    created_at: datetime
    expires_at: datetime
    accepted_by: RowName | None


class NewInvitationOutput(InvitationOutput):
    link: str


class InvitationsOutput(Output):
    items: list[InvitationOutput]


class CreateTokenInput(Input):
    name: Name
    kind: Token.Kind = Token.Kind.AGENT
    read_only: bool = False
    reaches_personal_brain: bool = False


class NewTokenOutput(Output):
    id: UUID
    token: str


class RenewedTokenOutput(Output):
    token: str
    expires_at: datetime
    expires_in: int


class RevokeTokenInput(WriteInput):
    id: UUID


class TokenOutput(Output):
    id: UUID
    kind: Token.Kind
    user: RowName
    device: RowName
    device_id: UUID
    read_only: bool
    reaches_personal_brain: bool
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None


class TokensOutput(Output):
    items: list[TokenOutput]


class ScopeInput(WriteInput):
    repositories: list[RepositoryKey] = Field(
        [], max_length=50, description="Git remotes, in any form. None means all."
    )
    environment: Environment | None = None


class StartTaskInput(ScopeInput):
    title: Label = ""


class SetScopeInput(ScopeInput):
    task: UUID


class InspectTaskInput(Input):
    task: UUID


class TaskInput(WriteInput):
    task: UUID


class ScopeOutput(Output):
    number: int
    repositories: list[str]
    environment: Annotated[str | None, BeforeValidator(lambda label: label or None)]


class TaskOutput(Output):
    id: UUID
    title: str
    open: bool
    scope: ScopeOutput
    created_at: datetime


class TaskDetailOutput(TaskOutput):
    scopes: list[ScopeOutput] = Field(description="Every scope that the task has had.")


class PinOutput(Output):
    id: UUID = Field(description="Pass it as `task` to keep this scope, whatever changes later.")
    task: UUID
    scope: ScopeOutput


class WorkspaceOutput(Output):
    brain: BrainOutput
    user: str
    role: Role
    repositories: list[str]
    tasks: list[TaskOutput] = Field(description="Your newest open tasks.")


class RepositoryInput(WriteInput):
    repository: RepositoryKey


class IdentifyInput(RepositoryInput):
    aliases: list[RepositoryKey] = Field([], max_length=10, description="Its other names.")
    formerly: list[RepositoryKey] = Field([], max_length=10, description="Its earlier remotes.")


class IdentifiedOutput(Output):
    repository: str


class MergeInput(RepositoryInput):
    into: RepositoryKey = Field(description="The one that stays.")


class RepositoryOutput(Output):
    key: str
    aliases: list[str] = Field(description="Every name that it is known by.")
    look_alikes: list[str] = Field(description="Those that may be the same repository.")
    created_at: datetime


class RepositoriesOutput(Output):
    items: list[RepositoryOutput] = Field(description="Oldest first.")
    url: str
