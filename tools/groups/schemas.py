from datetime import datetime

from pydantic import AliasPath, Field

from brains.core.schemas import Environment, Moment, Output, Slug, WriteInput
from brains.schemas import MemberInput
from tools.models import ToolRight


class GroupInput(WriteInput):
    group: Slug


class SetGroupInput(GroupInput):
    """What is left out stays as it is."""

    environment: Environment | None = Field(None, description="The only one. Null lifts the limit.")
    keeps_evidence: bool | None = Field(None, description="Store outcomes for every member.")


class RevokeInput(MemberInput, GroupInput):
    right: ToolRight


class GrantInput(RevokeInput):
    expires_at: Moment | None = Field(None, description="For Use. Without it, the grant lasts.")


class Grant(Output, validate_by_name=True):
    user: str | None = Field(None, validation_alias=AliasPath("user", "username"))
    team: str | None = Field(None, validation_alias=AliasPath("group", "name"))
    right: ToolRight
    self_granted: bool
    expires_at: datetime | None = None


class GrantsOutput(Output):
    items: list[Grant]
    warnings: list[str] = []


class GroupOutput(Output):
    name: str
    environment: str | None
    keeps_evidence: bool
    connections: list[str]
    rights: list[ToolRight] = Field(description="Your own.")
    grants: list[Grant]
    warnings: list[str] = Field([], description="What is amiss with its grants.")


class GroupsOutput(Output):
    items: list[GroupOutput]
