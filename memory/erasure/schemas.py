from typing import Annotated

from pydantic import Field, StringConstraints

from brains.shapes import Input, Output, WriteInput
from memory.short_ids import ClaimId, SourceId

Preview = Annotated[bool, Field(description="Only count what would go.")]


class EraseInput(WriteInput):
    id: ClaimId
    preview: Preview = False


class EraseSourceInput(WriteInput):
    id: SourceId
    preview: Preview = False


# No request_id: its stored fingerprint would let someone test guesses at the secret.
class EraseTextInput(Input):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=4, max_length=2000)]
    preview: Preview = False


class ErasedOutput(Output):
    """How many of each were removed, or had text removed."""

    preview: bool
    sources: int = 0
    passages: int = 0
    claims: int = 0
    revisions: int = 0
    citations: int = 0
    vectors: int = 0
    pages: int = 0
    skills: int = 0
    notes: int = 0
    calls: int = 0
    labels: int = Field(0, description="Titles and names, of tasks and repositories for example.")
