from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from brains.shapes import (
    Commit,
    Input,
    Label,
    Output,
    RelativePath,
    RepositoryKey,
    Shape,
    WriteInput,
)
from memory.claims.schemas import AnchorOutput

# As text, since it is a key in JSON.
AnchorId = Annotated[str, StringConstraints(max_length=18, pattern=r"^[0-9]+$")]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8}$")]
CloneId = Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")]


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


class BranchInput(Shape):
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
