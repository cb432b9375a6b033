"""Inputs and outputs of the operations on wiki and topic pages."""

from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from brains.core.schemas import Count, Input, Label, Output, RelativePath, WriteInput, scrubbed
from brains.core.scopes import ScopedInput
from memory.claims.schemas import ClaimOutput, EvidenceOutput
from memory.documents.passages import normalise_newlines
from memory.models import Claim
from memory.models.pages import slug_of

TITLE_CHARACTERS = 200
TEXT_CHARACTERS = 200_000


def _as_title(title: str) -> str:
    if not slug_of(title):
        raise ValueError("Give a title with at least one letter or digit")
    return " ".join(title.split())


def _as_text(text: str) -> str:
    """Browsers send a line break as two characters, so the limit applies after that is undone."""
    text = normalise_newlines(text).rstrip().lstrip("\n")
    if len(text) > TEXT_CHARACTERS:
        raise ValueError(f"A page holds {TEXT_CHARACTERS:,} characters at most. Split it in two")
    return text


Title = Annotated[
    str,
    StringConstraints(max_length=TITLE_CHARACTERS),
    scrubbed(TITLE_CHARACTERS),
    AfterValidator(_as_title),
]
Text = Annotated[
    str,
    StringConstraints(max_length=2 * TEXT_CHARACTERS),
    AfterValidator(_as_text),
    Field(description=f"Markdown, of at most {TEXT_CHARACTERS:,} characters."),
]
Number = Annotated[int, Field(ge=1, le=2**31 - 1)]


class CreatePageInput(WriteInput):
    title: Title
    text: Text = ""
    parent: UUID | None = None


class UpdatePageInput(WriteInput):
    id: UUID
    base_revision: Number = Field(description="The revision that the edit began from.")
    title: Title | None = None
    text: Text | None = None
    note: Label = Field("", description="What changed, for the history.")


class RestorePageInput(WriteInput):
    id: UUID
    revision: Number = Field(description="The revision to bring back.")
    base_revision: Number | None = Field(None, description="Refuse unless this is the newest.")


class MovePageInput(WriteInput):
    id: UUID
    parent: UUID | None = Field(None, description="Without one it moves to the top level.")


class DeletePageInput(WriteInput):
    id: UUID


class PreviewInput(Input):
    text: Text = ""


class ListPagesInput(Input):
    deleted: bool = Field(False, description="List the deleted pages instead.")


class InspectPageInput(Input):
    id: UUID | None = None
    slug: str | None = Field(None, max_length=1000, description="Or a title, present or former.")
    revision: Number | None = Field(None, description="Default: the newest.")

    @model_validator(mode="after")
    def _names_one_page(self) -> Self:
        if (self.id is None) == (self.slug is None):
            raise ValueError("Give either id or slug")
        return self


class PageHistoryInput(Input):
    id: UUID
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,9}$", description="The previous `next`.")
    limit: int = Field(50, ge=1, le=200)


class DiffPageInput(Input):
    id: UUID
    revision: Number | None = Field(None, description="Default: the newest.")
    since: Number | None = Field(None, description="Default: the revision before.")


class PageOutput(Output):
    id: UUID
    slug: str
    title: str
    parent: UUID | None
    revision: int
    source: UUID = Field(description="The newest revision, as a source that claims can cite.")
    author: str = Field(description="Of the newest revision.")
    updated_at: datetime
    deleted_at: datetime | None
    url: str


class SavedPageOutput(PageOutput):
    changed: bool = Field(description="False if the page already had this title and text.")
    warnings: list[str]


class ListedPageOutput(PageOutput):
    depth: int


class PagesOutput(Output):
    items: list[ListedPageOutput] = Field(description="Each page is followed by those under it.")


class PageRevisionOutput(Output):
    number: int
    source: UUID
    title: str
    note: str | None
    author: str
    created_at: datetime


class PageDetailOutput(PageOutput):
    shown: PageRevisionOutput = Field(description="The revision that `text` and `html` are of.")
    text: str
    html: str
    backlinks: list[PageOutput]


class PageHistoryOutput(Output):
    page: PageOutput
    items: list[PageRevisionOutput]
    next: str | None


class PageDiffOutput(Output):
    since: PageRevisionOutput | None
    revision: PageRevisionOutput
    changes: str = Field(description="A unified diff of the text.")


class PreviewOutput(Output):
    html: str


class InspectTopicInput(ScopedInput):
    """With no repository, folder or subject, the topic is what applies Brain-wide."""

    folder: RelativePath | None = Field(None, description="In `repository`, or else in none.")
    subject: Label | None = None
    kind: Claim.Kind | None = Field(None, description="Only this section.")
    start: Count = Field(0, description="How many claims of each section to skip.")
    limit: int = Field(25, ge=1, le=200, description="For each section.")


class TopicOutput(Output):
    repository: str | None = None
    folder: str | None = None
    subject: str | None = None
    claims: int
    updated_at: datetime


class TopicsOutput(Output):
    brain_wide: TopicOutput | None
    repositories: list[TopicOutput]
    folders: list[TopicOutput]
    subjects: list[TopicOutput]


class CitedClaimOutput(ClaimOutput):
    citations: list[EvidenceOutput]
    possibly_outdated: bool


class TopicSectionOutput(Output):
    kind: Claim.Kind
    title: str
    total: int
    items: list[CitedClaimOutput]
    next: int | None = Field(description="Pass it as `start`, with `kind`, to read on.")


class TopicDetailOutput(Output):
    repository: str | None
    folder: str | None
    subject: str | None
    sections: list[TopicSectionOutput]
