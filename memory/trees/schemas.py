"""Inputs and outputs of the operations on indexed folders, snapshots and checkouts."""

from datetime import datetime
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import Field, StringConstraints, model_validator

from brains.core.schemas import (
    Base64,
    Commit,
    Input,
    Label,
    Moment,
    Output,
    RelativePath,
    RepositoryKey,
    StrictModel,
    WriteInput,
    scrubbed,
)
from memory.claims.schemas import AnchorOutput

Note = Annotated[str, StringConstraints(max_length=300), scrubbed(300)]
Glob = Annotated[str, StringConstraints(min_length=1, max_length=500)]
Summary = Annotated[str, StringConstraints(max_length=600), scrubbed(600)]

# As text, since it is a key in JSON.
AnchorId = Annotated[str, StringConstraints(max_length=18, pattern=r"^[0-9]+$")]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8}$")]
CloneId = Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")]


class OpenInput(WriteInput):
    repository: RepositoryKey | None = Field(None, description="For a snapshot.")
    aliases: list[RepositoryKey] = Field([], max_length=10)
    excludes: list[Glob] | None = Field(
        None, max_length=200, description="For a snapshot: these replace your own earlier ones."
    )
    folder_key: str = Field("", pattern=r"^[\w-]{0,64}$", description="For a folder: your own id.")
    root: Annotated[str, StringConstraints(max_length=400), scrubbed(400)] = Field(
        "", description="For a folder: what to put before each file's path."
    )

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.repository) == bool(self.folder_key):
            raise ValueError("Give either repository or folder_key")
        return self


class OpenOutput(Output):
    id: UUID
    commit: str | None = Field(description="That of the default branch's last snapshot.")
    files: dict[str, str] = Field(description="The digest of each stored path.")
    anchors: list[AnchorOutput] = Field(description="To check, for tree.finish.")
    excludes: list[str] = Field([], description="Every member's. Send only these files' paths.")


class SymbolInput(StrictModel):
    name: Label
    kind: str = Field(pattern=r"^[a-z]{1,20}$")
    line: int = Field(ge=1, lt=2**31)
    signature: Note = ""
    summary: Summary = ""


class OutlineInput(StrictModel):
    summary: Summary = ""
    symbols: list[SymbolInput] = Field([], max_length=2000)
    imports: list[Note] = Field([], max_length=1000)


class FileInput(StrictModel):
    """With no content, outline or reason for skipping it, only its path is recorded."""

    path: RelativePath
    digest: str = Field(pattern=r"^[\w:.-]{0,100}$")
    modified_at: Moment | None = None
    content_base64: Base64 | None = None
    outline: OutlineInput | None = None
    skipped: Note = Field("", description="Why the client could not read it.")
    repository: RepositoryKey | None = Field(None, description="For a folder's file in a checkout.")


class CommitInput(StrictModel):
    id: Commit = Field(min_length=7)
    message: str = Field(max_length=20_000)
    author: Label = ""
    at: Moment
    paths: list[RelativePath] = Field([], max_length=10)


class TreeInput(WriteInput):
    id: UUID


class UpdateInput(TreeInput):
    files: list[FileInput] = Field([], max_length=500)
    removed: list[RelativePath] = Field([], max_length=500)


class SkippedOutput(Output):
    path: str
    reason: str


class UpdateOutput(Output):
    skipped: list[SkippedOutput]
    warnings: list[str] = Field([], description="On files that were stored.")


class FinishInput(TreeInput):
    commit: Commit = ""
    branch: Label = ""
    is_default_branch: bool = False
    commits: list[CommitInput] = Field([], max_length=200)
    gone_anchors: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field([], max_length=10_000)


class LearnedOutput(Output):
    id: UUID
    kind: str
    text: str


class FinishOutput(Output):
    commits: int
    learned: int = Field(description="New claims.")
    claims: list[LearnedOutput] = Field(description="The first ten of them.")
    to_review: int = Field(description="Claims whose quote or code has changed.")


class IncludeInput(TreeInput):
    glob: Glob = Field(description="One of the snapshot's `excludes`.")


class IncludeOutput(Output):
    excludes: list[str] = Field(description="Those that are left.")


class ForgetOutput(Output):
    files: int


class StatsInput(Input):
    limit: int = Field(20, ge=0, le=1000, description="Skipped files to name, for each tree.")


class TreeOutput(Output):
    id: UUID
    name: str
    repository: str | None
    folder_key: str | None
    author: str
    commit: str | None
    branch: str | None
    finished_at: datetime | None
    excludes: list[str]
    files: int
    indexed: int = Field(description="Files whose text or outline is searchable.")
    symbols: int
    reasons: dict[str, int] = Field(description="How many files were skipped, for each reason.")
    skipped: list[SkippedOutput]


class StatsOutput(Output):
    sources: dict[str, int] = Field(description="Current ones, by kind.")
    extensions: dict[str, int] = Field(description="The commonest, among those from files.")
    passages: int
    trees: list[TreeOutput]


class InspectInput(Input):
    repository: RepositoryKey
    clone: CloneId = Field(description="Your own id for the clone.")


class BranchOutput(Output):
    name: str
    user: str = Field(description="Two users' branches may have one name.")
    is_yours: bool
    is_here: bool = Field(description="Whether this clone is the one that had it.")
    base: str
    changes: list[str]
    since: datetime = Field(description="Anything earlier is about another branch of this name.")


class InspectOutput(Output):
    branches: list[BranchOutput] = Field(description="Those that claims wait for.")
    paths: list[str] = Field(description="The files and folders that claims concern.")
    anchors: list[AnchorOutput]
    snapshot: str | None = Field(description="Its commit, if there is one that you may update.")


class BranchInput(StrictModel):
    name: Label
    user: Label | None = Field(None, description="Default: you.")
    state: Literal["open", "merged", "abandoned"]
    base: Commit = ""
    changes: list[Digest] | None = Field(
        None, max_length=100, description="Digests of changed lines, if this clone has the branch."
    )


class CheckoutReportInput(InspectInput, WriteInput):
    branches: list[BranchInput] = Field([], max_length=200)
    moved_paths: dict[RelativePath, RelativePath] = Field({}, max_length=1000)
    moved_anchors: dict[AnchorId, RelativePath] = Field({}, max_length=1000)


class ReportOutput(Output):
    merged: int = Field(description="Claims that are now everyone's.")
    retired: int = Field(description="Claims of abandoned branches.")
    moved: int = Field(description="Claims that followed their code.")
