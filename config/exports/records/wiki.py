"""The records of the wiki."""

from datetime import date
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, ConfigDict, Field

from config.exports.records.base import Part, Record, Text, Time, without_nul


class Upkeep(Part):
    owner: Text | None = None
    review_on: date | None = None
    review_every: Annotated[int, Field(ge=1, le=3650)] | None = None
    reviewed_at: Time | None = None
    reviewed_by: Text | None = None


class Page(Record):
    file = "records/pages.jsonl"

    id: UUID
    slug: Text
    parent: UUID | None = None
    lifted_from: UUID | None = None
    former_parents: list[UUID] = []
    upkeep: Upkeep = Upkeep()
    source: UUID
    deleted_at: Time | None = None
    imported_under: UUID | None = None
    import_key: Text = ""
    import_digest: Text = ""


class PageRevision(Record):
    file = "records/page_revisions.jsonl"

    page: UUID
    source: UUID
    slug: Text
    text: Text
    note: Text = ""


class Attachment(Record):
    file = "records/attachments.jsonl"
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    source: UUID
    page: UUID | None = None
    content: bytes
    text: Text = ""
    removed_at: Time | None = None


class Comment(Record):
    file = "records/comments.jsonl"

    id: UUID
    page: UUID
    thread: UUID | None = None
    author: Text
    text: Annotated[str, Field(max_length=50_000), AfterValidator(without_nul)]
    created_at: Time
    edited_at: Time | None = None
    resolved_at: Time | None = None
    resolved_by: Text | None = None


class Proposal(Record):
    file = "records/proposals.jsonl"

    id: UUID
    page: UUID | None = None
    base: UUID | None = None
    is_base_assumed: bool = False
    parent: UUID | None = None
    title: Text
    text: Text
    note: Text = ""
    author: Text
    by_agent: bool
    created_at: Time
    status: Literal["open", "accepted", "declined"]
    decided_by: Text | None = None
    decided_at: Time | None = None
    result: UUID | None = None
