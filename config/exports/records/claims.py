"""The records of claims and their predicates."""

from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, Field

from config.exports.records.base import (
    Copies,
    Number,
    Origin,
    Part,
    PassageKind,
    Record,
    Text,
    Time,
    without_nul,
)

# The format keeps its own lists, though the models and the client have the same values. A value
# that they drop must stay readable here, and one that they gain needs a new VERSION.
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


class Predicate(Record):
    file = "records/predicates.jsonl"

    name: Text
    description: Text = ""
    multi_valued: bool = False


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
    text: Annotated[str, Field(min_length=1), AfterValidator(without_nul)]
    status: Status
    reason: Text = ""
    reason_code: ReasonCode = ""
    basis: Literal["", "person", "result", "finding"] = ""
    applies_when: Text = ""
    files: list[Annotated[str, Field(max_length=500), AfterValidator(without_nul)]] = []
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
