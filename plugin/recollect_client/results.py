"""What `Client` returns: the API's JSON, typed. A newer server may add keys."""

from typing import Literal, TypedDict

Kind = Literal[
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
Status = Literal["active", "unverified", "held", "superseded", "forgotten", "withdrawn"]
Basis = Literal["person", "result", "finding"]
Verdict = Literal["helped", "outdated", "wrong"]


class Citation(TypedDict):
    source: str | None
    ref: str | None
    quote: str
    url: str


class Similar(TypedDict):
    id: str
    kind: Kind
    text: str
    author: str


class Remembered(TypedDict):
    id: str
    status: Status
    reason: str | None
    basis: Basis | None
    mend: list[str]
    similar: list[Similar]
    warnings: list[str]
    url: str


class Item(TypedDict):
    id: str
    kind: Kind | Literal["passage"]
    text: str
    status: Status | None
    citations: list[Citation]
    basis: Basis | None
    title: str | None
    author: str
    at: str
    possibly_outdated: bool
    url: str


class Recalled(TypedDict):
    items: list[Item]
    context: str
    omitted: int


class Claim(TypedDict):
    id: str
    kind: Kind
    text: str
    status: Status
    reason: str | None
    basis: Basis | None
    applies_when: str | None
    files: list[str]
    standing: bool
    author: str
    personal: bool
    pinned: bool
    repository: str | None
    environment: str | None
    superseded_by: str | None
    created_at: str
    url: str


class ClaimDetail(Claim):
    citations: list[Citation]
    conflicts: list[Claim]


class _Brain(TypedDict):
    slug: str
    name: str
    description: str


class Workspace(TypedDict):
    brain: _Brain
    user: str
    role: Literal["reader", "writer", "manager"]
    repositories: list[str]
