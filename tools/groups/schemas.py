from pydantic import AliasPath, Field

from brains.core.schemas import Environment, Output, Slug, WriteInput
from brains.schemas import MemberInput
from tools.models import ToolRight


class GroupInput(WriteInput):
    group: Slug


class SetGroupInput(GroupInput):
    """What is left out stays as it is."""

    environment: Environment | None = Field(None, description="The only one. Null lifts the limit.")
    keeps_evidence: bool | None = Field(None, description="Store outcomes for every member.")


class GrantInput(MemberInput, GroupInput):
    right: ToolRight


class Grant(Output, validate_by_name=True):
    user: str | None = Field(None, validation_alias=AliasPath("user", "username"))
    team: str | None = Field(None, validation_alias=AliasPath("group", "name"))
    right: ToolRight
    self_granted: bool


class GrantsOutput(Output):
    items: list[Grant]


class GroupOutput(Output):
    name: str
    environment: str | None
    keeps_evidence: bool
    connections: list[str]
    rights: list[ToolRight] = Field(description="Your own.")
    grants: list[Grant]


class GroupsOutput(Output):
    items: list[GroupOutput]
