"""Inputs and outputs of the operations on comments."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

from pydantic import AfterValidator, Field, StringConstraints

from brains.core.schemas import Input, Output, PageInput, WriteInput
from memory.documents.passages import normalise_newlines

COMMENT_CHARACTERS = 5000
# On one page. Every reader's visit renders them all.
MOST_OPEN_COMMENTS = 200


CommentText = Annotated[
    str,
    StringConstraints(max_length=20 * COMMENT_CHARACTERS),
    AfterValidator(lambda text: normalise_newlines(text).strip()),
    Field(description=f"Markdown with @mentions, of at most {COMMENT_CHARACTERS:,} characters."),
]


class AddCommentInput(WriteInput):
    page: UUID
    text: CommentText
    reply_to: UUID | None = Field(None, description="A comment. Its thread reopens if resolved.")


class CommentInput(WriteInput):
    id: UUID


class EditCommentInput(CommentInput):
    text: CommentText


class ResolveThreadInput(CommentInput):
    resolved: bool = Field(True, description="False reopens it.")


class ListCommentsInput(PageInput):
    page: UUID
    resolved: bool = Field(False, description="List the resolved threads instead.")
    limit: int = Field(MOST_OPEN_COMMENTS, ge=1, le=MOST_OPEN_COMMENTS, description="Of threads.")


class FindPeopleInput(Input):
    query: str = Field("", max_length=150, description="Part of a username or of a full name.")


class ChangedCommentOutput(Output):
    id: UUID
    url: str
    warnings: list[str] = []


class CommentOutput(Output):
    id: UUID
    author: str
    text: str = Field(description="Empty if it was deleted, and stays because it has replies.")
    html: str
    created_at: datetime
    edited_at: datetime | None
    can_edit: bool
    can_delete: bool


class ThreadOutput(Output):
    id: UUID = Field(description="That of its first comment.")
    comments: list[CommentOutput] = Field(description="Oldest first.")
    resolved_at: datetime | None
    resolved_by: str | None
    can_resolve: bool


class ThreadsOutput(Output):
    page: UUID
    items: list[ThreadOutput] = Field(description="Newest first.")
    next: str | None
    resolved_count: int


class PersonOutput(Output):
    username: str
    name: str


class PeopleOutput(Output):
    items: list[PersonOutput]
