"""Inputs and outputs of the operations on wiki and topic pages."""

from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from brains.core.schemas import (
    Base64,
    Count,
    Input,
    Label,
    Output,
    RelativePath,
    WriteInput,
    scrubbed,
)
from brains.core.scopes import ScopedInput
from memory.claims.schemas import ClaimOutput, EvidenceOutput
from memory.documents.passages import normalise_newlines
from memory.models import Claim
from memory.models.pages import slug_of
from memory.wiki import digests
from memory.wiki.files import LARGEST_ATTACHMENT
from memory.wiki.merging import MOST_OVERLAPS
from memory.wiki.upkeep.schemas import UpkeepOutput

TITLE_CHARACTERS = 200
TEXT_CHARACTERS = 200_000


def _as_title(title: str) -> str:
    if not slug_of(title):
        raise ValueError("Give a title with at least one letter or digit")
    return " ".join(title.split())


def as_page_text(text: str) -> str:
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
    AfterValidator(as_page_text),
    Field(description=f"Markdown, of at most {TEXT_CHARACTERS:,} characters."),
]
Number = Annotated[int, Field(ge=1, le=2**31 - 1)]
OverlapKeys = Annotated[
    list[Annotated[str, StringConstraints(max_length=20)]], Field(max_length=MOST_OVERLAPS + 1)
]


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
    merge: bool = Field(
        False, description="Merge with the revisions saved since, and refuse only if edits overlap."
    )


class MergePageInput(Input):
    id: UUID
    base_revision: Number = Field(description="The revision that the edit began from.")
    title: Title
    text: Text
    revision: Number | None = Field(None, description="The one to merge with. Default: the newest.")
    keep_mine: OverlapKeys = Field([], description="The overlaps in which to keep the edit's side.")
    keep_theirs: OverlapKeys = Field([], description="Those in which to keep the page's side.")


class TickTaskInput(WriteInput):
    id: UUID
    revision: Number = Field(description="The revision that `line` counts in.")
    line: Number = Field(description="The task's line, counted from 1.")
    done: bool = True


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
    id: UUID | None = Field(None, description="The page that it is a draft of.")
    parent: UUID | None = Field(None, description="For a new page, where it will be.")


class ListPagesInput(Input):
    deleted: bool = Field(False, description="List the deleted pages instead.")
    start: Count = Field(0, description="How many pages to skip.")
    limit: Number | None = Field(None, description="Default: all, or 100 over MCP.")
    query: str = Field("", max_length=400, description="Only titles with these words, best first.")


class ListChildrenInput(Input):
    parent: UUID | None = Field(None, description="Without one, the top level is listed.")
    start: Count = Field(0, description="How many pages to skip.")
    limit: int = Field(50, ge=1, le=200)


class FindPagesInput(Input):
    query: str = Field("", max_length=400, description="Part of a title, or of `Folder/Title`.")
    near: UUID | None = Field(None, description="Put the pages beside and under this one first.")
    outside: UUID | None = Field(None, description="Leave out this page and those under it.")
    limit: int = Field(10, ge=1, le=50)


class InspectPageInput(Input):
    id: UUID | None = None
    slug: str | None = Field(None, max_length=1000, description="Or a title, present or former.")
    revision: Number | None = Field(None, description="Default: the newest.")
    backlinks_limit: Count | None = Field(None, description="Default: all.")
    start: Count = Field(0, description="The character at which the text for a model begins.")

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


class AddAttachmentInput(WriteInput):
    page: UUID | None = Field(
        None, description="Without one, the file goes to your next new page whose text names it."
    )
    filename: str = Field(min_length=1, max_length=500)
    content_base64: Base64 = Field(description=f"At most {LARGEST_ATTACHMENT >> 20} MiB, decoded.")


class ListAttachmentsInput(Input):
    page: UUID
    removed: bool = Field(False, description="List the removed ones instead.")


class FetchAttachmentInput(Input):
    id: UUID


class RemoveAttachmentInput(WriteInput):
    id: UUID


class AttachmentOutput(Output):
    id: UUID = Field(description="Also the id of its source, which claims cite and erasure takes.")
    page: UUID | None
    name: str
    media_type: str
    size: int = Field(description="In bytes. It is 0 once the content has been erased.")
    markdown: str = Field(description="What shows it, or links to it, in its page's text.")
    author: str
    created_at: datetime
    removed_at: datetime | None
    url: str


class AddedAttachmentOutput(AttachmentOutput):
    warnings: list[str]


class FetchedAttachmentOutput(AttachmentOutput):
    content_base64: str


class AttachmentsOutput(Output):
    items: list[AttachmentOutput]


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
    merged: bool = Field(False, description="Whether it was merged with later revisions.")
    warnings: list[str]


class ListedPageOutput(PageOutput):
    depth: int
    folders: list[str] = Field([], description="With `query`: the titles of the pages above it.")


class PagesOutput(Output):
    items: list[ListedPageOutput] = Field(description="Each page is followed by those under it.")
    next: int | None = Field(description="Pass it as `start` to read on.")

    def for_model(self) -> str:
        rows = [digests.page_row(p.title, p.slug, p.depth, p.folders) for p in self.items]
        return digests.page_listing(rows, self.next)


class ChildOutput(PageOutput):
    has_children: bool


class ChildrenOutput(Output):
    parent: UUID | None
    items: list[ChildOutput]
    previous: int | None = Field(description="Pass it as `start` to read back.")
    next: int | None = Field(description="Pass it as `start` to read on.")


class FoundPageOutput(PageOutput):
    folders: list[str] = Field(description="The titles of the pages above it, from the top.")
    link: str = Field(description="What names it, and no other page, between `[[` and `]]`.")


class FoundPagesOutput(Output):
    items: list[FoundPageOutput]


class OverlapOutput(Output):
    key: str = Field(description="`title`, or a place in the text.")
    mine: str
    theirs: str


class MergedPageOutput(Output):
    revision: int = Field(description="Pass it to page.update as `base_revision`.")
    author: str = Field(description="Of that revision.")
    title: str
    text: str
    overlaps: list[OverlapOutput] = Field(description="Undecided. `text` has the edit's side.")
    erased: bool = Field(description="If text was erased meanwhile, every difference overlaps.")


class HeadingOutput(Output):
    level: int = Field(description="From 1, for the page's highest headings.")
    text: str
    anchor: str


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
    headings: list[HeadingOutput]
    attachments: list[AttachmentOutput]
    backlinks: list[PageOutput]
    backlink_count: int
    upkeep: UpkeepOutput
    start: int = Field(0, exclude=True)

    def for_model(self) -> str:
        facts = {
            "title": self.shown.title,
            "id": self.id,
            "revision": self.shown.number,
            "newest revision": self.shown.number != self.revision and self.revision,
            "saved": f"{self.shown.created_at:%Y-%m-%d} by {self.shown.author}",
            "deleted": self.deleted_at and self.deleted_at.date(),
            "url": self.url,
            "possibly outdated": " ".join(mark.reason for mark in self.upkeep.marks),
        }
        return digests.page_text(facts, self.text, self.start)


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
