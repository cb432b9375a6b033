"""The input and output of `page.import`."""

from typing import Literal
from uuid import UUID

from pydantic import Field

from brains.core.schemas import Base64, Count, Output, StrictModel, WriteInput
from memory.wiki.schemas import Number
from recollect_client._shared.page_files import LONGEST_PATH, MOST_FILES

Outcome = Literal["created", "updated", "unchanged", "kept"]


class OtherFile(StrictModel):
    path: str = Field(min_length=1, max_length=LONGEST_PATH)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


class ImportPagesInput(WriteInput):
    zip_base64: Base64 = Field(description="Markdown files, or an export of Notion or Confluence.")
    parent: UUID | None = Field(None, description="Without one, the pages go to the top level.")
    preview: bool = Field(False, description="Say what would happen, and save nothing.")
    start: Count = Field(0, description="How many pages earlier calls have dealt with.")
    limit: Number | None = Field(None, description="How many pages to deal with. Default: all.")
    other_files: list[OtherFile] = Field(
        [], max_length=MOST_FILES, description="Files that were left out to keep the zip small."
    )


class AwaitedFileOutput(Output):
    path: str
    name: str = Field(description="Pass it to attachment.add as `filename`.")


class ImportedPageOutput(Output):
    path: str
    title: str
    folders: list[str] = Field(description="The titles of the imported pages above it.")
    outcome: Outcome = Field(description="`kept` means that the wiki's own version stays.")
    id: UUID | None
    url: str | None
    notes: list[str] = Field(description="What could not be converted, or why it was kept.")
    awaited: list[AwaitedFileOutput] = Field(description="Those of `other_files` that it lacks.")


class SkippedFileOutput(Output):
    path: str
    reason: str


class ImportedPagesOutput(Output):
    preview: bool
    created: int
    updated: int
    unchanged: int
    kept: int
    items: list[ImportedPageOutput] = Field(description="Each page is followed by those under it.")
    skipped: list[SkippedFileOutput] = Field(description="Files that none of `items` uses.")
    total: int = Field(description="How many pages the zip makes.")
    next: int | None = Field(description="Pass it as `start`, with the same zip, to go on.")
