from datetime import datetime
from typing import Annotated, Literal

from django.db.models import TextChoices
from pydantic import AfterValidator, Field, StringConstraints

from brains.core.schemas import LongText, Moment, Output, require_content, scrubbed
from brains.core.scopes import ScopedInput
from memory.claims.schemas import AnchorOutput, CitationOutput
from memory.models import Basis, Claim, Origin
from memory.search.query import Channel, Cut

DEFAULT_BUDGET = 8192
DEFAULT_LIMIT = 10

QUESTION_CHARACTERS = 2000


class RecallInput(ScopedInput):
    query: LongText = Field(description="A question, an error message, a path or an identifier.")
    limit: int = Field(DEFAULT_LIMIT, ge=1, le=100)
    budget_bytes: int = Field(
        DEFAULT_BUDGET, ge=0, le=1_000_000, description="The most that `context` may take."
    )
    as_of: Moment | None = Field(None, description="Ask what was true at this time.")
    path: str | None = Field(
        None, min_length=1, max_length=500, description="Only this file, folder or glob."
    )
    extension: str | None = Field(None, max_length=100, description="Such as pdf, or md,txt.")
    kind: Claim.Kind | Literal["passage"] | None = None
    channels: list[Channel] | None = Field(
        None, min_length=1, max_length=20, description="Default: all."
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="The least similarity that counts. Default: the Brain's."
    )


class Item(Output):
    id: str = Field(description="A claim's id, or <source>:<position> for a passage.")
    kind: Claim.Kind | Literal["passage"]
    text: str
    status: Claim.Status | None
    citations: list[CitationOutput]
    basis: Basis | None = Field(None, description="What an active claim rests on.")
    applies_when: str | None = None
    title: str | None = Field(None, description="A passage's source.")
    path: str | None = Field(None, description="A passage's file.")
    page: int | None = None
    line: int | None = Field(None, description="The number of the line that matches best.")
    match: str | None = Field(None, description="That line.")
    anchors: list[AnchorOutput] = Field([], description="The code that a claim rests on.")
    possibly_outdated: bool = False
    page_marks: list[str] = Field([], description="Why a passage's wiki page may be outdated.")
    disputed: bool = Field(False, description="It is called outdated or wrong, or has a rival.")
    newer_rivals: list[str] = Field([], description="Later claims that seem to contradict it.")
    older_rivals: list[str] = Field([], description="Earlier ones that it seems to contradict.")
    folder: str | None = Field(None, description="It holds only there.")
    branch: str | None = Field(None, description="The unmerged branch of which it is true.")
    origin: Claim.Proposer | Origin
    author: str
    at: datetime
    brain: str = Field(description="The slug of the Brain that holds it.")
    repository: str | None
    environment: str | None
    url: str

    @property
    def is_unverified(self) -> bool:
        is_agents_passage = self.status is None and self.origin == Origin.AGENT
        return is_agents_passage or self.status == Claim.Status.UNVERIFIED


class RecallOutput(Output):
    items: list[Item]
    context: str = Field(description="The items, as the text that an agent gets.")
    omitted: int = Field(description="Further matches that the limit or the budget left out.")

    def for_model(self) -> str:
        if self.omitted and not self.context:
            return f"{self.omitted} matched, but none fits. Give a larger budget_bytes."
        return self.context or "Nothing in the team's memory matches. Try other words, or go on."


class CandidateOutput(Output):
    item: Item
    total: float
    scores: dict[str, float] = Field(description="What each channel adds to the total.")
    signals: dict[str, float] = Field(description="What else adds to it, or takes from it.")
    bm25: float
    cosine: float | None
    terms: list[str] = Field(description="The query's terms that it holds. = marks an identifier.")
    cut: Cut | None


class ExplainOutput(Output):
    candidates: list[CandidateOutput] = Field(description="The answer, and the best of the rest.")
    considered: int
    threshold: float = Field(description="As raised for the number of entries searched.")
    keyword_only: str | None = Field(description="Why the semantic channel is off, if it is.")
    context: str
    omitted: int


class Outcome(TextChoices):
    ANSWERED = "answered"
    NO_EVIDENCE = "no_evidence"
    NOT_ASKED = "not_asked"
    NO_MODEL = "no_model"
    NOTHING_SENDABLE = "nothing_sendable"
    OVER_BUDGET = "over_budget"
    MODEL_FAILED = "model_failed"
    UNANSWERED = "unanswered"


class Fault(TextChoices):
    """Why a sentence is not shown."""

    UNCITED = "uncited", "It cited nothing."
    UNKNOWN_EVIDENCE = "unknown_evidence", "It cited evidence that the model was not given."
    MISQUOTED = "misquoted", "Its quote is not in the evidence that it cited."
    UNSUPPORTED = "unsupported", "It said more than its quotes do, or something else."
    TOO_LONG = "too_long", "It went past the length of an answer."


class AskInput(ScopedInput):
    question: Annotated[
        str,
        StringConstraints(max_length=QUESTION_CHARACTERS),
        scrubbed(QUESTION_CHARACTERS),
        AfterValidator(require_content),
    ]
    use_model: bool = Field(True, description="False gives the evidence alone, at no cost.")


class NumberedEvidence(Output):
    number: int
    item: Item
    sent: bool = Field(False, description="Whether it went to the model.")


class AnswerCitation(Output):
    evidence: int = Field(description="A number in `evidence`.")
    quote: str


class Sentence(Output):
    text: str
    citations: list[AnswerCitation]


class AskOutput(Output):
    outcome: Outcome
    reason: str | None = Field(None, description="Why there is no written answer.")
    answer: list[Sentence] = Field([], description="The sentences that passed the checks.")
    dropped: list[Fault] = Field([], description="The fault of each sentence that did not.")
    evidence: list[NumberedEvidence]
    withheld: int = Field(0, description="How much evidence the policy kept from the model.")
