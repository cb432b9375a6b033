from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AliasPath, BaseModel, Field, StringConstraints, model_validator

from brains.core.schemas import Base64, Count, Host, Input, Key, LongText, Output, WriteInput
from brains.core.scopes import ScopedInput
from brains.schemas import Name, RowName
from memory.claims.schemas import OrNull
from memory.links import ClaimId
from recollect_client._shared.bundles import MOST_FILES
from skills.models import Installation, Skill

# Claude Code takes 10,000 characters from a hook, and memory needs its share.
INSTRUCTION_BYTES = 6000

Path = Annotated[str, StringConstraints(max_length=4000)]
Number = Annotated[int, Field(ge=1, lt=2**31)]


class PublishInput(ScopedInput, WriteInput):
    files: dict[Path, LongText | None] | None = Field(
        None,
        max_length=MOST_FILES,
        description="SKILL.md with its files, or AGENTS.md. Null stands for a binary file.",
    )
    zip_base64: Base64 | None = Field(None, description="The same, as a zip.")
    name: Name | None = Field(None, description="In place of the front matter's.")
    base_revision: Count | None = Field(
        None, description="Refuse unless this is the latest revision, or 0 and there is none."
    )
    strict: bool = Field(False, description="Publish nothing if anything is refused.")
    preview: bool = Field(False, description="Only say what would happen.")

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if (self.files is None) == (self.zip_base64 is None):
            raise ValueError("Give either files or zip_base64")
        return self


class Refusal(Output):
    path: str
    part: str | None = Field(description="The key or command, if the rest of the file is kept.")
    reason: str

    def __str__(self) -> str:
        return f"Refused {f'{self.part} in ' if self.part else ''}{self.path}. {self.reason}"


class PublishOutput(Output):
    name: str
    revision: int
    warnings: list[str] = Field(description="All that was changed or refused, in words.")
    files: list[str]
    refused: list[Refusal]
    changed: bool = Field(description="False if this was the latest revision already.")
    url: str


class SkillInput(WriteInput):
    name: Name


class RollBackInput(SkillInput):
    revision: Number


class DraftInput(WriteInput):
    claim: ClaimId
    name: Name | None = None


class ListSkillsInput(ScopedInput):
    all: bool = Field(False, description="Also disabled ones and, for a manager, drafts.")


class SkillOutput(Output, validate_by_name=True):
    name: str = Field(validation_alias=AliasPath("skill", "name"))
    description: str
    kind: Skill.Kind = Field(validation_alias=AliasPath("skill", "kind"))
    status: Skill.Status = Field(validation_alias=AliasPath("skill", "status"))
    revision: int = Field(validation_alias="number")
    repository: OrNull[RowName]
    environment: OrNull[str]


class SkillsOutput(Output):
    items: list[SkillOutput]


class FetchInput(ScopedInput):
    name: Name
    path: Path | None = Field(None, description="A file that the skill refers to.")


class FetchOutput(Output):
    content: str
    revision: int
    files: list[str]


class InspectSkillInput(Input):
    name: Name
    revision: Number | None = Field(None, description="Default: the latest.")


class DiffInput(InspectSkillInput):
    since: Number | None = Field(None, description="Default: the revision before.")


class DiffOutput(Output):
    files: dict[str, str] = Field(description="A unified diff for each path that differs.")


class SkillRevisionOutput(Output):
    number: int
    author: str = Field(validation_alias=AliasPath("author", "username"))
    restores: int | None
    created_at: datetime


class InstallationOutput(Output):
    user: str = Field(validation_alias=AliasPath("device", "user", "username"))
    device: str = Field(validation_alias=AliasPath("device", "name"))
    host: str
    revision: int
    state: Installation.State
    reported_at: datetime


class SkillDetailOutput(SkillOutput):
    latest: int
    files: dict[str, str]
    revisions: list[SkillRevisionOutput]
    installations: list[InstallationOutput] = Field(description="Everyone's, for a manager.")


class Holdings(BaseModel):
    """What a client has already, so that it is sent only what is new."""

    state: Key | None = Field(None, description="That of the manifest that it installed last.")
    cached: list[Key] = Field([], max_length=2000, description="The digests of bundles at hand.")


class SyncInput(ScopedInput, Holdings):
    pass


class BundleOutput(Output):
    name: str
    description: str
    revision: int
    digest: str
    files: dict[str, str] | None = Field(description="Null if cached, or left for the next call.")


class Manifest(Output):
    state: str
    skills: list[BundleOutput]
    elsewhere: list[str] = Field(description="For another environment, so their copies may stay.")


class Copy(BaseModel):
    name: Name
    revision: Number
    state: Literal["temporary", "pinned", "blocked", "removed"]


class ReportInput(Input):
    host: Host
    copies: list[Copy] = Field(max_length=2000)
