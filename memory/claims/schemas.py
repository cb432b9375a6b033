"""Inputs and outputs of the operations that write and read claims."""

import json
from datetime import date, datetime
from operator import not_
from typing import Annotated, Any, Literal, Self, TypeVar
from uuid import UUID

from pydantic import (
    AfterValidator,
    AliasPath,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from brains.core.schemas import (
    Commit,
    Input,
    Key,
    Label,
    Moment,
    Output,
    PageInput,
    RelativePath,
    StrictModel,
    WriteInput,
    require_content,
    scrubbed,
)
from brains.core.scopes import ScopedInput
from memory.links import ClaimId, SourceId
from memory.models import Basis, Claim, Feedback, Origin, Passage, ReasonCode

CLAIM_CHARACTERS = 4000
T = TypeVar("T")


def _as_text(value: object) -> object:
    return json.dumps(value) if isinstance(value, int | float) else value


Statement = Annotated[
    str,
    StringConstraints(max_length=CLAIM_CHARACTERS),
    scrubbed(CLAIM_CHARACTERS),
    AfterValidator(require_content),
]
Value = Annotated[str, BeforeValidator(_as_text), StringConstraints(max_length=500), scrubbed(500)]
# An empty text column is null in an answer.
OrNull = Annotated[T | None, BeforeValidator(lambda value: value or None)]


class RowOutput(Output):
    # `model_validate(row)` reads each field from the attribute of its name, or of its alias.
    model_config = ConfigDict(validate_by_name=True)


class EvidenceInput(StrictModel):
    source: SourceId | None = Field(None, description="Leave it out to quote your current session.")
    quote: Statement = Field(
        description="Exact words of the user, your replies, a result or a file read."
    )


class AnchorInput(StrictModel):
    path: RelativePath
    text: Annotated[str, StringConstraints(max_length=1200), scrubbed(1200)] = Field(
        "", description="The lines, as they are now. Without them the file need only exist."
    )
    whole_lines: bool = Field(True, description="False if the text is only part of a line.")
    line: int | None = Field(None, ge=1, lt=2**31)
    commit: Commit = ""
    branch: Label = ""


class ContributeInput(ScopedInput, WriteInput):
    text: Statement = Field(description="One statement that makes sense on its own.")
    kind: Claim.Kind | None = None
    applies_when: Label | None = Field(
        None, description="One line: the task or symptom for which it matters."
    )
    files: list[RelativePath] | None = Field(
        None, max_length=20, description="The paths that it concerns, from the repository's root."
    )
    standing: bool | None = Field(None, description="True for the user's rule for all work here.")
    folder: RelativePath | Literal[""] | None = Field(
        None, description="The one folder in which it holds. Empty: the whole repository."
    )
    every_branch: bool | None = Field(
        None, description="True if it holds whether or not this branch is merged."
    )
    subject: Label | None = Field(None, description="What a typed claim is about.")
    predicate: Label | None = Field(None, description="One of memory.predicates.")
    value: Value | None = None
    replaces: ClaimId | None = Field(None, description="The claim that this one updates.")
    confirms: ClaimId | None = Field(
        None, description="A claim that already says this. It gains the evidence."
    )
    valid_from: Moment | None = Field(None, description="When it became true. Default: now.")
    personal: bool = Field(False, description="Keep it in your personal Brain, for you alone.")
    evidence: list[EvidenceInput] = Field([], max_length=20)
    anchors: list[AnchorInput] = Field(
        [], max_length=10, description="Code that it rests on. It is marked once that changes."
    )

    @model_validator(mode="after")
    def _has_one_relation(self) -> Self:
        if self.replaces and self.confirms:
            raise ValueError("Give either replaces or confirms")
        return self


class SimilarClaim(RowOutput):
    id: UUID
    kind: Claim.Kind
    text: str
    author: str = Field(validation_alias=AliasPath("author", "username"))


class ContributeOutput(Output):
    id: UUID
    status: Claim.Status
    reason: str | None
    # With defaults, because a request_id may bring back an answer that lacks them.
    reason_code: ReasonCode | None = None
    basis: Basis | None = None
    new: bool | None = Field(None, description="False if the Brain had this claim already.")
    mend: list[str] = Field([], description="What to change before you send it again.")
    similar: list[SimilarClaim] = Field(
        [], description="To merge with one, send yours again with `confirms` or `replaces`."
    )
    next: str | None = Field(None, description="What to do about `similar`.")
    folder: str | None = Field(None, description="It holds only there.")
    branch: str | None = Field(None, description="It is marked as unmerged until that is merged.")
    warnings: list[str]
    url: str


class InspectClaimInput(Input):
    id: ClaimId | None = Field(None, description="One claim, in detail.")
    # Plain text, so that a bad one is reported beside the others.
    ids: list[Annotated[Key, BeforeValidator(_as_text)]] | None = Field(
        None, min_length=1, max_length=100, description="Several, in brief. Short ids will do."
    )

    @model_validator(mode="after")
    def _names_claims(self) -> Self:
        if bool(self.id) == bool(self.ids):
            raise ValueError("Give either id or ids")
        return self


class ListClaimsInput(ScopedInput, PageInput):
    status: Claim.Status | None = None
    kind: Claim.Kind | None = None
    source: SourceId | None = Field(None, description="Only claims that cite this source.")
    pinned: bool | None = None
    personal: bool = Field(False, description="List your personal Brain instead.")


class CitationOutput(Output):
    source: UUID | None
    ref: str | None
    quote: str
    url: str


class AnchorOutput(RowOutput):
    id: int
    path: str
    commit: OrNull[str]
    branch: OrNull[str]
    line: int | None
    text: str
    whole_lines: bool
    copies: int = Field(description="How often the text stood in the file.")
    gone: bool = Field(
        validation_alias="is_gone",
        description="Whether a snapshot found it changed on the default branch.",
    )


class EvidenceOutput(CitationOutput):
    id: int
    gone: bool = Field(description="Whether its source's next version lacks the quote.")
    corrected: bool = Field(False, description="It says what a correction has since changed.")
    kind: Passage.Kind | None
    origin: Origin | None = Field(description="Null when the quote was found in no passage.")
    succeeded: bool | None
    author: str | None
    at: datetime | None
    passage_url: str | None = Field(description="The quote in context, if you may read its source.")
    before: str = Field(description="The text that leads up to the quote, for people who may.")
    after: str


class RevisionOutput(RowOutput):
    number: int
    action: str
    text: str
    status: Claim.Status
    reason: OrNull[str]
    user: str | None = Field(validation_alias=AliasPath("user", "username"))
    created_at: datetime


class ClaimOutput(RowOutput):
    id: UUID
    kind: Claim.Kind
    text: str
    status: Claim.Status
    reason: OrNull[str]
    reason_code: OrNull[ReasonCode] = None
    basis: Basis | None = Field(None, validation_alias="rests_on")
    applies_when: OrNull[str] = None
    files: list[str] = []
    standing: bool = False
    by_retired_rule: bool = Field(
        False, validation_alias="is_retired", description="Hooks leave it out until it is reviewed."
    )
    origin: Claim.Proposer
    author: str = Field(validation_alias=AliasPath("author", "username"))
    personal: bool = Field(validation_alias=AliasPath("brain", "is_personal"))
    repository: str | None = Field(validation_alias=AliasPath("repository", "key"))
    environment: OrNull[str]
    folder: OrNull[str] = None
    branch: OrNull[str] = Field(None, description="The unmerged branch of which it is true.")
    subject: OrNull[str]
    predicate: OrNull[str]
    value: OrNull[str]
    pinned: bool
    revision: int
    valid_from: datetime
    valid_until: datetime | None
    superseded_by: UUID | None = Field(validation_alias="superseded_by_id")
    replaces: UUID | None = Field(validation_alias="replaces_id")
    created_at: datetime
    url: str


class FeedbackOutput(RowOutput):
    user: str = Field(validation_alias=AliasPath("user", "username"))
    by_agent: bool
    verdict: Feedback.Verdict
    reason: OrNull[str]
    dismissed: bool = Field(validation_alias="is_dismissed")
    at: datetime = Field(validation_alias="created_at")


class ClaimDetailOutput(ClaimOutput):
    citations: list[EvidenceOutput]
    anchors: list[AnchorOutput]
    possibly_outdated: bool
    revisions: list[RevisionOutput]
    conflicts: list[ClaimOutput] = Field(description="Earlier claims that it seems to contradict.")
    challengers: list[ClaimOutput] = Field([], description="Later ones that seem to contradict it.")
    disputed: bool = Field(description="Someone calls it outdated or wrong, and it awaits review.")
    feedback: list[FeedbackOutput] = Field(description="An agent gets only its own user's.")

    def for_model(self) -> dict[str, Any]:
        """Leave out the revisions' texts and the quotes that only repeat an earlier one."""
        answer, seen = self.model_dump(mode="json", exclude_none=True), {self.text}
        for part, name in (("citations", "quote"), ("revisions", "text")):
            for row in answer[part]:
                text = row.pop(name)
                row |= {"repeats": True} if text in seen else {name: text}
                seen.add(text)
        return answer


class BriefClaimOutput(Output):
    """Empty fields are left out."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    id: str
    kind: Claim.Kind
    status: Claim.Status
    text: str
    author: str
    on: date
    url: str
    basis: Basis | None = Field(None, exclude_if=not_)
    environment: str | None = Field(None, exclude_if=not_)
    folder: str | None = Field(None, exclude_if=not_)
    unmerged_branch: str | None = Field(None, exclude_if=not_)
    contradicted_by: list[str] = Field([], exclude_if=not_)
    files: list[str] = Field([], exclude_if=not_)
    quotes: list[str] = Field([], exclude_if=not_)
    reason: str | None = Field(None, exclude_if=not_)
    superseded_by: str | None = Field(None, exclude_if=not_)
    possibly_outdated: bool = Field(False, exclude_if=not_)
    disputed: bool = Field(False, exclude_if=not_)


class IdErrorOutput(Output):
    id: str
    message: str


class InspectedOutput(ClaimDetailOutput):
    """With `ids`, the first claim found, with at most two citations and no revisions."""

    others: list[BriefClaimOutput] = Field([], description="The rest of `ids`.")
    errors: list[IdErrorOutput] = Field([], description="The `ids` that name no single claim.")


class ClaimsOutput(Output):
    items: list[ClaimOutput]
    next: str | None


class AddPredicateInput(WriteInput):
    name: str = Field(pattern=r"^[a-z][a-z0-9_]{0,59}$", description="Such as on_call_rota.")
    description: Label = ""
    multi_valued: bool = False


class PredicateOutput(Output):
    name: str
    description: str
    multi_valued: bool = Field(description="If not, a later value replaces an earlier one.")
    about_person: bool
    built_in: bool


class PredicatesOutput(Output):
    items: list[PredicateOutput]


Lines = Annotated[
    list[Annotated[str, StringConstraints(max_length=300), scrubbed(300)]], Field(max_length=20)
]


class HandoverInput(ScopedInput, WriteInput):
    goal: Label | None = None
    done: Lines = []
    dead_ends: Lines = []
    next_steps: Lines = []
    files: Lines = []
    evidence: list[EvidenceInput] = Field([], max_length=20)
