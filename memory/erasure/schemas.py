"""Inputs and outputs of the erasure operations."""

from typing import Annotated

from pydantic import Field, StringConstraints

from brains.core.schemas import Input, Output, WriteInput
from memory.links import ClaimId, SourceId

LONGEST_TEXT = 10_000

Preview = Annotated[bool, Field(description="Only count what would go.")]


class EraseInput(WriteInput):
    id: ClaimId
    preview: Preview = False


class EraseSourceInput(WriteInput):
    id: SourceId
    preview: Preview = False


# No request_id: its stored fingerprint would let someone test guesses at the secret.
class EraseTextInput(Input):
    text: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=4, max_length=LONGEST_TEXT)
    ]
    preview: Preview = False


class MatchOutput(Output):
    kind: str
    before: str
    text: str
    after: str
    url: str | None


class ErasedOutput(Output):
    """How many of each were removed, or had text removed, among those that you may read."""

    preview: bool
    sources: int = 0
    passages: int = 0
    claims: int = 0
    revisions: int = 0
    citations: int = 0
    vectors: int = 0
    pages: int = 0
    attachments: int = Field(0, description="Files on wiki pages. They are always removed whole.")
    comments: int = 0
    proposals: int = 0
    skills: int = 0
    notes: int = 0
    calls: int = 0
    labels: int = Field(0, description="Titles and names, of tasks and repositories for example.")
    matches: list[MatchOutput] = Field([], description="The first 50, in a string's preview.")
    in_personal_brain: bool = Field(
        False, description="Whether the string is also in yours, which is erased apart."
    )
