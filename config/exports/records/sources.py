"""The records of evidence, and of the people and repositories that it comes from."""

from typing import Literal
from uuid import UUID

from config.exports.records.base import (
    Copies,
    Number,
    Origin,
    Part,
    PassageKind,
    Record,
    Text,
    Time,
)

SourceKind = Literal[
    "session", "document", "conversation", "outline", "commit", "outcome", "page", "attachment"
]


class Person(Record):
    file = "records/people.jsonl"

    username: Text


class Exclusion(Part):
    user: Text
    glob: Text


class Repository(Record):
    file = "records/repositories.jsonl"

    id: Number
    key: Text
    aliases: list[Text]
    root_commit: Text = ""
    is_distinct: bool = False
    exclusions: list[Exclusion] = []
    created_at: Time


class Tree(Record):
    file = "records/trees.jsonl"

    id: UUID
    repository: Number | None = None
    folder_key: Text = ""
    root: Text = ""
    author: Text
    by_agent: bool
    commit: Text = ""
    branch: Text = ""
    finished_at: Time | None = None
    learned_commit: Text = ""
    learned_at: Time | None = None


class Session(Part):
    host: Text
    key: Text = ""
    branch: Text = ""
    passage_count: Number = 0
    learned_count: Number = 0
    learn_due_at: Time | None = None
    last_event_at: Time
    received_at: Time
    ended_at: Time | None = None
    expired_at: Time | None = None
    live_turns: list[tuple[float, float]] = []
    backfilled_until: Time | None = None


class Source(Record):
    file = "records/sources.jsonl"

    id: UUID
    kind: SourceKind
    title: Text
    ref: Text = ""
    path: Text = ""
    tree: UUID | None = None
    version: Number = 1
    digest: Text = ""
    author: Text
    shared_by: Literal["", "brain", "author"] = ""
    by_agent: bool = False
    repository: Number | None = None
    environment: Text = ""
    created_at: Time
    replaced_at: Time | None = None
    session: Session | None = None


class Passage(Record):
    file = "records/passages.jsonl"

    source: UUID
    position: Number
    kind: PassageKind
    origin: Origin
    text: Text
    ref: Text = ""
    speaker: Text = ""
    at: Time | None = None
    line: Number | None = None
    page: Number | None = None
    heading: Text = ""
    commit: Text = ""
    branch: Text = ""
    copies: Copies = 1
    event_id: Text = ""
    target: Text = ""
    succeeded: bool | None = None


class Symbol(Part):
    name: Text
    kind: Text
    line: Number


class File(Record):
    file = "records/files.jsonl"

    tree: UUID
    path: Text
    digest: Text = ""
    source: UUID | None = None
    skipped: Text = ""
    specifiers: list[Text] = []
    symbols: list[Symbol] = []
    imports: list[Text] = []
