"""The export format. It shares nothing with the models, because it has to outlive their changes.

Any change here raises VERSION, and must leave the files of every earlier version readable.
"""

from datetime import UTC, date, datetime
from typing import Annotated, ClassVar, Final, Literal
from uuid import UUID

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

FORMAT: Final = "recollect-export"
VERSION = 4
MANIFEST = "manifest.json"
Number = Annotated[int, Field(ge=0, lt=2**31)]
Copies = Annotated[int, Field(ge=0, lt=2**15)]

Origin = Literal["user", "document", "local", "agent", "outside"]
EventKind = Literal["prompt", "reply", "command", "edit", "read", "tool"]
PassageKind = Literal["text", "code", "outline", "turn", EventKind]
SourceKind = Literal[
    "session", "document", "conversation", "outline", "commit", "outcome", "page", "attachment"
]
Status = Literal["active", "unverified", "held", "superseded", "forgotten", "withdrawn"]
ReasonCode = Literal[
    "",
    "quote_not_found",
    "detail_not_found",
    "misstated",
    "outside_content",
    "no_evidence",
    "unreviewed_finding",
    "awaiting_judgement",
    "judged_unsupported",
    "contradiction",
    "proposed_replacement",
    "source_changed",
    "code_changed",
    "later_value",
    "replaced",
    "replacement_rejected",
    "restatement",
    "branch_abandoned",
]
ClaimKind = Literal[
    "decision",
    "fix",
    "investigation",
    "procedure",
    "handover",
    "fact",
    "preference",
    "constraint",
    "note",
]


def _without_nul(text: str) -> str:
    if "\x00" in text:
        raise ValueError("It holds a NUL character, which cannot be stored")
    return text


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("That time is out of range") from None


Text = Annotated[str, AfterValidator(_without_nul)]
Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Pattern = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_without_nul)]


class Part(BaseModel):
    # A misspelt field would otherwise be lost without a word.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Record(Part):
    """One line of a JSON Lines file."""

    file: ClassVar[str]


class CapturePolicy(Part):
    excluded_kinds: list[EventKind]
    excluded_tools: list[Pattern]
    excluded_paths: list[Pattern]
    max_characters: Annotated[Number, Field(ge=200)]
    retention_days: Annotated[int, Field(ge=1, le=36_500)]


class ModelPolicy(Part):
    model: Text
    may_send: list[Literal["prompts", "replies", "commands", "edits", "tools", "documents"]]
    daily_tokens: Number


class Brain(Part):
    slug: Text
    name: Text
    description: Text
    is_personal: bool
    created_at: Time
    share_sessions: bool
    checkpoints: bool = True
    review_findings: bool = False
    briefing_bytes: Annotated[Number, Field(le=9000)] = 5000
    prompt_bytes: Annotated[Number, Field(le=9000)] = 2000
    action_bytes: Annotated[Number, Field(le=9000)] = 1500
    recall_threshold: Annotated[float, Field(ge=0, le=1)] | None
    capture_policy: CapturePolicy
    model_policy: ModelPolicy


class ErasedSession(Part):
    """A session that was erased, named so that a backfill does not store it again."""

    author: Text
    key: Text


class Manifest(Part):
    format: Literal["recollect-export"]
    version: Annotated[int, Field(ge=1)]
    written_by: Text
    exported_at: Time
    brain: Brain
    withheld_sessions: Number
    erased_sessions: list[ErasedSession] = []
    counts: dict[str, Number]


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


class Predicate(Record):
    file = "records/predicates.jsonl"

    name: Text
    description: Text = ""
    multi_valued: bool = False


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


class ClaimRevision(Part):
    number: Number
    action: Text
    text: Text
    status: Status
    reason: Text = ""
    reason_code: ReasonCode = ""
    user: Text | None = None
    created_at: Time


class Citation(Part):
    quote: Text
    source: UUID | None = None
    position: Number | None = None
    ref: Text = ""
    kind: PassageKind | Literal[""] = ""
    origin: Origin | Literal[""] = ""
    succeeded: bool | None = None
    is_repetition: bool = False
    is_gone: bool = False
    is_corrected: bool = False
    at: Time | None = None


class Anchor(Part):
    path: Text
    citation: Number | None = None
    commit: Text = ""
    branch: Text = ""
    line: Number | None = None
    text: Text = ""
    whole_lines: bool = False
    copies: Copies = 1
    is_gone: bool = False
    is_dismissed: bool = False


class Feedback(Part):
    user: Text
    verdict: Literal["helped", "outdated", "wrong"]
    reason: Text = ""
    by_agent: bool = False
    is_dismissed: bool = False
    created_at: Time


class Claim(Record):
    file = "records/claims.jsonl"

    id: UUID
    kind: ClaimKind
    text: Annotated[str, Field(min_length=1), AfterValidator(_without_nul)]
    status: Status
    reason: Text = ""
    reason_code: ReasonCode = ""
    basis: Literal["", "person", "result", "finding"] = ""
    applies_when: Text = ""
    files: list[Annotated[str, Field(max_length=500), AfterValidator(_without_nul)]] = []
    standing: bool = False
    by_retired_rule: bool = False
    subject: Text = ""
    predicate: Text = ""
    value: Text = ""
    pinned: bool = False
    origin: Literal["person", "agent", "rule", "model"]
    author: Text
    repository: Number | None = None
    environment: Text = ""
    folder: Text = ""
    branch: Text = ""
    valid_from: Time
    valid_until: Time | None = None
    restated_at: Time | None = None
    created_at: Time
    reviewed_at: Time | None = None
    trusted_at: Time | None = None
    superseded_by: UUID | None = None
    replaces: UUID | None = None
    conflicts: list[UUID] = []
    learned_from: UUID | None = None
    session: UUID | None = None
    revisions: Annotated[list[ClaimRevision], Field(min_length=1)]
    citations: list[Citation] = []
    anchors: list[Anchor] = []
    feedback: list[Feedback] = []
    use_count: Number = 0
    last_needed_at: Time | None = None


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
    text: Annotated[str, Field(max_length=50_000), AfterValidator(_without_nul)]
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


class Skill(Record):
    file = "records/skills.jsonl"

    id: UUID
    name: Text
    kind: Literal["skill", "instructions"]
    status: Literal["draft", "published", "disabled"]
    revision: Number
    live: Number | None = None
    drafted_from: UUID | None = None


class SkillRevision(Record):
    file = "records/skill_revisions.jsonl"

    skill: UUID
    number: Annotated[Number, Field(ge=1)]
    files: dict[Text, Text]
    has_scripts: bool = False
    binaries: dict[Text, Text] = {}
    executables: list[Text] = []
    origin: dict[Text, Text] | None = None
    repository: Number | None = None
    environment: Text = ""
    restores: Number | None = None
    author: Text
    created_at: Time


KINDS: tuple[type[Record], ...] = (
    *(Person, Repository, Predicate, Tree, Source, Passage, File, Claim),
    *(Page, PageRevision, Attachment, Skill, SkillRevision),
    *(Comment, Proposal),
)


def summarise(manifest: Manifest) -> str:
    """Return the counts of the main kinds of record, as a sentence."""
    kinds = (Claim, Source, Passage, Page, Skill)
    counts = (f"{k.__name__.lower()}s: {manifest.counts.get(k.file, 0):,}" for k in kinds)
    return f"{', '.join(counts).capitalize()}."
