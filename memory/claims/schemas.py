from datetime import datetime
from typing import Annotated
from uuid import UUID

from pydantic import AfterValidator, Field, StringConstraints

from brains.scopes import ScopedInput
from brains.shapes import Input, Moment, Output, PageInput, Shape, WriteInput, scrubbed
from memory.models import Claim, Origin, Passage

CLAIM_CHARACTERS = 4000


def _has_content(text: str) -> str:
    if not text:
        raise ValueError("There is no text: it is empty, or all of it is private")
    return text


Statement = Annotated[
    str,
    StringConstraints(max_length=CLAIM_CHARACTERS),
    scrubbed(CLAIM_CHARACTERS),
    AfterValidator(_has_content),
]


class EvidenceInput(Shape):
    source: UUID | None = Field(None, description="Leave it out to quote your current session.")
    quote: Statement = Field(description="The exact words, from one passage.")


class ContributeInput(ScopedInput, WriteInput):
    text: Statement = Field(description="One statement that makes sense on its own.")
    kind: Claim.Kind | None = None
    valid_from: Moment | None = Field(None, description="When it became true. Default: now.")
    personal: bool = Field(False, description="Keep it in your personal Brain, for you alone.")
    evidence: list[EvidenceInput] = Field([], max_length=20)


class ContributeOutput(Output):
    id: UUID
    status: Claim.Status
    reason: str | None
    url: str


class InspectClaimInput(Input):
    id: UUID


class ListClaimsInput(ScopedInput, PageInput):
    status: Claim.Status | None = None
    kind: Claim.Kind | None = None
    source: UUID | None = Field(None, description="Only claims that cite this source.")


class CitationOutput(Output):
    source: UUID | None
    ref: str | None
    quote: str
    url: str


class EvidenceOutput(CitationOutput):
    id: int
    kind: Passage.Kind | None
    origin: Origin | None = Field(description="Null when the quote was found in no passage.")
    succeeded: bool | None
    author: str | None
    at: datetime | None
    passage_url: str | None = Field(description="The quote in context, if you may read its source.")


class RevisionOutput(Output):
    number: int
    text: str
    status: Claim.Status
    reason: str | None
    user: str | None
    created_at: datetime


class ClaimOutput(Output):
    id: UUID
    kind: Claim.Kind
    text: str
    status: Claim.Status
    reason: str | None
    origin: Claim.Proposer
    author: str
    personal: bool
    repository: str | None
    environment: str | None
    revision: int
    valid_from: datetime
    created_at: datetime
    url: str


class ClaimDetailOutput(ClaimOutput):
    citations: list[EvidenceOutput]
    revisions: list[RevisionOutput]


class ClaimsOutput(Output):
    items: list[ClaimOutput]
    next: str | None
