from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, AliasPath, BaseModel, Field, StringConstraints, model_validator

from brains.core.schemas import (
    Base64,
    Count,
    Host,
    Input,
    Key,
    Label,
    LongText,
    Output,
    StrictModel,
    WriteInput,
    scrubbed,
)
from brains.core.scopes import ScopedInput
from brains.schemas import Name, RowName
from memory.claims.schemas import OrNull
from memory.links import ClaimId
from recollect_client._shared.bundles import MOST_FILES, Pointer
from recollect_client._shared.remotes import normalise_remote
from skills.models import Installation, Skill

# Claude Code takes 10,000 characters from a hook, and memory needs its share.
INSTRUCTION_BYTES = 6000

Path = Annotated[str, StringConstraints(max_length=4000)]
Number = Annotated[int, Field(ge=1, lt=2**31)]


class Approval(StrEnum):
    """Where a revision with scripts stands. The last three are a review's verdicts."""

    WAITING = "waiting"
    # A later revision came before anyone had decided.
    SUPERSEDED = "superseded"
    APPROVED = "approved"
    REJECTED = "rejected"
    VOID = "void"


class Hold(StrEnum):
    """Why a device gets no skill with scripts."""

    NOT_ALLOWED = "not_allowed"
    NOT_OPTED_IN = "not_opted_in"


class Origin(StrictModel):
    """Where in git a revision came from. The server takes its publisher's word for it."""

    repository: Annotated[Key, AfterValidator(normalise_remote), scrubbed(500)]
    ref: Label = ""
    path: Annotated[Key, scrubbed(500)] = ""
    commit: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40,64}$")]


class PublishInput(ScopedInput, WriteInput):
    files: dict[Path, LongText | None] | None = Field(
        None,
        max_length=MOST_FILES,
        description="SKILL.md with its files, or AGENTS.md. Null stands for a binary file.",
    )
    zip_base64: Base64 | None = Field(None, description="The same, as a zip.")
    files_base64: dict[Path, Base64] = Field(
        {}, max_length=MOST_FILES, description="Beside `files`: scripts and assets, byte for byte."
    )
    executables: list[Path] = Field(
        [], max_length=MOST_FILES, description="Paths that may be run. So may any that has `#!`."
    )
    pointers: dict[Path, Pointer] = Field(
        {}, max_length=MOST_FILES, description="Links and submodules, to be named as refused."
    )
    text_only: bool = Field(False, description="Refuse scripts and assets, even where allowed.")
    patch: bool = Field(False, description="Keep the other files of the skill called `name`.")
    origin: Origin | None = None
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
        if self.patch and not self.name:
            raise ValueError("A patch needs the skill's name")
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
    digest: str = ""
    waiting: bool = Field(False, description="Whether it waits for a second person's approval.")
    changes: dict[str, str] = Field(
        {}, description="In a preview: a unified diff from the latest revision, for each path."
    )


class SkillInput(WriteInput):
    name: Name


class RollBackInput(SkillInput):
    revision: Number


class RenameInput(SkillInput):
    to: Name


class RejectInput(SkillInput):
    revision: Number


class ApproveSkillInput(RejectInput):
    digest: Key = Field(description="That of the files that you have read, from skills.inspect.")


class OptInInput(WriteInput):
    device: UUID


class OptOutInput(WriteInput):
    device: UUID | None = Field(None, description="Default: that of the token.")


class DeviceOutput(Output):
    id: UUID
    name: str
    opted_in: bool


class ScriptsOutput(Output):
    allowed: bool = Field(description="Whether an administrator lets this Brain publish scripts.")
    devices: list[DeviceOutput] = Field(description="The token's own. In the portal, the user's.")
    url: str = Field(description="Where a user opts in.")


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
    has_scripts: bool = False
    live: int = Field(
        0,
        validation_alias=AliasPath("skill", "live"),
        description="The revision that agents get while it is published, or 0 for none.",
    )


class ListedSkillOutput(SkillOutput):
    approval: Approval | None
    held_back: str | None = Field(description="Why this token may not fetch it, and what to do.")
    loads: int = Field(description="In the last 30 days.")


class SkillsOutput(Output):
    items: list[ListedSkillOutput]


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
    since: Number | None = Field(
        None, description="Default: the revision before, or for one that waits, the live one."
    )


class DownloadInput(InspectSkillInput):
    path: Path


class DownloadOutput(Output):
    content_base64: str


class DiffOutput(Output):
    since: int
    files: dict[str, str] = Field(description="A unified diff for each path that differs.")


class SkillRevisionOutput(Output):
    number: int
    author: str
    restores: int | None
    created_at: datetime
    approval: Approval | None
    reviewer: str | None


class AssetOutput(Output):
    path: str
    size: int
    sha256: str
    executable: bool
    binary: bool = Field(description="If so, it is not in `files`. skills.download has it.")


class LoadsOutput(Output):
    week: int = Field(description="In the last 7 days.")
    month: int = Field(description="In the last 30 days.")
    total: int
    last_on: date | None


class InstallationOutput(Output):
    user: str = Field(validation_alias=AliasPath("device", "user", "username"))
    device: str = Field(validation_alias=AliasPath("device", "name"))
    host: str
    folder: str
    revision: int
    state: Installation.State
    reported_at: datetime
    connected: bool = Field(description="If not, the device gets no change and no removal.")


class SkillDetailOutput(SkillOutput):
    latest: int
    files: dict[str, str]
    assets: list[AssetOutput] = Field(description="Its scripts and assets.")
    digest: str
    origin: dict[str, str] | None = Field(description="As skills.publish was given it.")
    approval: Approval | None
    cannot_approve: str | None = Field(description="For one that waits: why the caller may not.")
    renames_to: str | None = Field(description="The name that approval would give the skill.")
    loads: LoadsOutput
    revisions: list[SkillRevisionOutput]
    installations: list[InstallationOutput] = Field(description="Everyone's, for a manager.")


class Holdings(BaseModel):
    """What a client has already, so that it is sent only what is new."""

    state: Key | None = Field(None, description="That of the manifest that it installed last.")
    cached: list[Key] = Field([], max_length=2000, description="The digests of bundles at hand.")
    scripts: bool = Field(False, description="Whether it would install scripts and assets.")


class SyncInput(ScopedInput, Holdings):
    large: bool = Field(False, description="Also send bundles that a hook cannot wait for.")


class BundleOutput(Output):
    name: str
    description: str
    revision: int
    digest: str
    files: dict[str, str] | None = Field(description="Null if cached, or left for the next call.")
    has_scripts: bool
    binaries: dict[str, str] = Field({}, description="With `files`: the others, in base64.")
    executables: list[str] = []


class HeldOutput(Output):
    name: str
    revision: int
    reason: Hold


class Manifest(Output):
    state: str
    skills: list[BundleOutput]
    elsewhere: list[str] = Field(description="For another environment, so their copies may stay.")
    scripts: bool = Field(description="Whether this client may hold scripts and assets.")
    held: list[HeldOutput] = Field(description="The skills that it would get if it might.")


class Copy(BaseModel):
    name: Name
    revision: Number
    state: Literal["temporary", "pinned", "blocked", "held", "removed"]


class ReportInput(Input):
    host: Host
    copies: list[Copy] = Field(max_length=2000)
    folder: Label = Field("", description="The name of the project's folder.")
    folder_key: str = Field("", pattern=r"^[0-9a-f]{0,64}$", description="Tells folders apart.")
    loaded: list[Name] = Field([], max_length=200, description="Skills that an agent just loaded.")
