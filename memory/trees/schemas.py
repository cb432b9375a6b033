"""Inputs and outputs of the operations on indexed folders, snapshots and checkouts."""

from datetime import datetime
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import Field, StringConstraints, model_validator

from brains.core import schemas as core
from memory.claims.schemas import AnchorOutput

Note = Annotated[str, StringConstraints(max_length=300), core.scrubbed(300)]
Glob = Annotated[str, StringConstraints(min_length=1, max_length=500)]
Summary = Annotated[str, StringConstraints(max_length=600), core.scrubbed(600)]

# As text, since it is a key in JSON.
AnchorId = Annotated[str, StringConstraints(max_length=18, pattern=r"^[0-9]+$")]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8}$")]
CloneId = Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")]


class OpenInput(core.WriteInput):
    repository: core.RepositoryKey | None = Field(None, description="For a snapshot.")
    aliases: list[core.RepositoryKey] = Field([], max_length=10)
    excludes: list[Glob] | None = Field(
        None, max_length=200, description="For a snapshot: these replace your own earlier ones."
    )
    folder_key: str = Field("", pattern=r"^[\w-]{0,64}$", description="For a folder: your own id.")
    root: Annotated[str, StringConstraints(max_length=400), core.scrubbed(400)] = Field(
        "", description="For a folder: what to put before each file's path."
    )

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.repository) == bool(self.folder_key):
            raise ValueError("Give either repository or folder_key")
        return self


class OpenOutput(core.Output):
    id: UUID
    commit: str | None = Field(description="That of the default branch's last snapshot.")
    files: dict[str, str] = Field(description="The digest of each stored path.")
    anchors: list[AnchorOutput] = Field(description="To check, for tree.finish.")
    excludes: list[str] = Field([], description="Every member's. Send only these files' paths.")


class SymbolInput(core.StrictModel):
    name: core.Label
    kind: str = Field(pattern=r"^[a-z]{1,20}$")
    line: int = Field(ge=1, lt=2**31)
    signature: Note = ""
    summary: Summary = ""


class OutlineInput(core.StrictModel):
    summary: Summary = ""
    symbols: list[SymbolInput] = Field([], max_length=2000)
    imports: list[Note] = Field([], max_length=1000)


class FileInput(core.StrictModel):
    """With no content, outline or reason for skipping it, only its path is recorded."""

    path: core.RelativePath
    digest: str = Field(pattern=r"^[\w:.-]{0,100}$")
    modified_at: core.Moment | None = None
    content_base64: core.Base64 | None = None
    outline: OutlineInput | None = None
    skipped: Note = Field("", description="Why the client could not read it.")
    repository: core.RepositoryKey | None = Field(
        None, description="For a folder's file in a checkout."
    )


class CommitInput(core.StrictModel):
    id: core.Commit = Field(min_length=7)
    message: str = Field(max_length=20_000)
    author: core.Label = ""
    at: core.Moment
    paths: list[core.RelativePath] = Field([], max_length=10)


class TreeInput(core.WriteInput):
    id: UUID


class UpdateInput(TreeInput):
    files: list[FileInput] = Field([], max_length=500)
    removed: list[core.RelativePath] = Field([], max_length=500)


class SkippedOutput(core.Output):
    path: str
    reason: str


class UpdateOutput(core.Output):
    skipped: list[SkippedOutput]
    warnings: list[str] = Field([], description="On files that were stored.")


class FinishInput(TreeInput):
    commit: core.Commit = ""
    branch: core.Label = ""
    is_default_branch: bool = False
    commits: list[CommitInput] = Field([], max_length=200)
    gone_anchors: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field([], max_length=10_000)


class LearnedOutput(core.Output):
    id: UUID
    kind: str
    text: str


class FinishOutput(core.Output):
    commits: int
    learned: int = Field(description="New claims.")
    claims: list[LearnedOutput] = Field(description="The first ten of them.")
    to_review: int = Field(description="Claims whose quote or code has changed.")


class IncludeInput(TreeInput):
    glob: Glob = Field(description="One of the snapshot's `excludes`.")


class IncludeOutput(core.Output):
    excludes: list[str] = Field(description="Those that are left.")


class ForgetOutput(core.Output):
    files: int


class StatsInput(core.Input):
    limit: int = Field(20, ge=0, le=1000, description="Skipped files to name, for each tree.")


class TreeOutput(core.Output):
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


class StatsOutput(core.Output):
    sources: dict[str, int] = Field(description="Current ones, by kind.")
    extensions: dict[str, int] = Field(description="The commonest, among those from files.")
    passages: int
    trees: list[TreeOutput]


class InspectInput(core.Input):
    repository: core.RepositoryKey
    clone: CloneId = Field(description="Your own id for the clone.")


class BranchOutput(core.Output):
    name: str
    user: str = Field(description="Two users' branches may have one name.")
    is_yours: bool
    is_here: bool = Field(description="Whether this clone is the one that had it.")
    base: str
    changes: list[str]
    since: datetime = Field(description="Anything earlier is about another branch of this name.")


class InspectOutput(core.Output):
    branches: list[BranchOutput] = Field(description="Those that claims wait for.")
    paths: list[str] = Field(description="The files and folders that claims concern.")
    anchors: list[AnchorOutput]
    snapshot: str | None = Field(description="Its commit, if there is one that you may update.")


class BranchInput(core.StrictModel):
    name: core.Label
    user: core.Label | None = Field(None, description="Default: you.")
    state: Literal["open", "merged", "abandoned"]
    base: core.Commit = ""
    changes: list[Digest] | None = Field(
        None, max_length=100, description="Digests of changed lines, if this clone has the branch."
    )


class CheckoutReportInput(InspectInput, core.WriteInput):
    branches: list[BranchInput] = Field([], max_length=200)
    moved_paths: dict[core.RelativePath, core.RelativePath] = Field({}, max_length=1000)
    moved_anchors: dict[AnchorId, core.RelativePath] = Field({}, max_length=1000)


class ReportOutput(core.Output):
    merged: int = Field(description="Claims that are now everyone's.")
    retired: int = Field(description="Claims of abandoned branches.")
    moved: int = Field(description="Claims that followed their code.")
