"""Inputs and outputs of the operations on proposals."""

from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from brains.core.schemas import Input, Label, Output, PageInput, WriteInput, scrubbed
from memory.documents.passages import normalise_newlines
from memory.models import Proposal
from memory.wiki.schemas import TEXT_CHARACTERS, MergedPageOutput, Number, OverlapKeys, Text, Title

NOTE_CHARACTERS = 1000

# Not `Text`, which trims: the white space around a part of a page matters.
_Part = Annotated[
    str, StringConstraints(max_length=2 * TEXT_CHARACTERS), AfterValidator(normalise_newlines)
]
_Note = Annotated[str, StringConstraints(max_length=NOTE_CHARACTERS), scrubbed(NOTE_CHARACTERS)]


class ProposeInput(WriteInput):
    id: UUID | None = Field(None, description="The page to change.")
    title: Title | None = Field(
        None,
        description="Without `id`: the page of this title, or a new one. With it: a new title.",
    )
    text: _Part = Field(description="The whole page in Markdown, or what is to replace `old`.")
    old: _Part | None = Field(None, description="Text that the page has exactly once.")
    base_revision: Number | None = Field(None, description="The one you read. Default: the newest.")
    parent: UUID | None = Field(None, description="With `title`: the page that it is under.")
    note: _Note = Field("", description="Why, for the person who decides.")

    @model_validator(mode="after")
    def _names_a_page(self) -> Self:
        if not (self.id or self.title):
            raise ValueError("Give the id of the page to change, or a title")
        if self.id and self.parent:
            raise ValueError("A proposal cannot move a page. Give id or parent, not both")
        return self


class ListProposalsInput(PageInput):
    page: UUID | None = Field(None, description="Only those for this page.")
    decided: bool = Field(False, description="List the accepted and declined ones instead.")


class InspectProposalInput(Input):
    id: UUID


class DeclineProposalInput(WriteInput):
    id: UUID


class AcceptProposalInput(WriteInput):
    id: UUID
    title: Title | None = Field(None, description="In place of the proposed one.")
    text: Text | None = Field(None, description="In place of the proposed one.")
    base_revision: Number | None = Field(
        None, description="The revision that `text` began from, or whose overlaps were decided."
    )
    keep_mine: OverlapKeys = Field([], description="The overlaps in which to keep its side.")
    keep_theirs: OverlapKeys = Field([], description="Those in which to keep the page's side.")
    parent: UUID | None = Field(None, description="For a new page, in place of the proposed one.")
    note: Label = Field("", description="For the history. Default: the proposal's.")


class ProposalOutput(Output):
    id: UUID
    status: Proposal.Status
    page: UUID | None = Field(description="Null for a new page, until it is accepted.")
    base_revision: int | None = Field(description="The one that it changes. Null for a new page.")
    title: str
    note: str | None
    author: str
    by_agent: bool
    proposer: str = Field(description="The author or their agent, in words.")
    created_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    revision: int | None = Field(description="The one that it became.")
    url: str


class ProposedOutput(ProposalOutput):
    warnings: list[str]

    def for_model(self) -> str:
        what = f"a change to revision {self.base_revision} of" if self.page else "the new page"
        waits = f"Nothing changes until a person accepts it at {self.url}"
        return "\n".join([f"Proposed {what} “{self.title}”. {waits}", *self.warnings])


class ProposalsOutput(Output):
    items: list[ProposalOutput]
    next: str | None


class ProposalDetailOutput(ProposalOutput):
    text: str = Field(description="The whole page, as it was proposed.")
    parent: UUID | None
    is_base_assumed: bool = Field(description="It did not say which revision it had read.")
    old_title: str | None = Field(description="The page's, if the proposal changes it.")
    changes: str = Field(description="A unified diff. If it merges cleanly, of the page as it is.")
    merged: MergedPageOutput | None = Field(description="With the newest revision, while open.")
