from typing import Annotated

from django.db.models import TextChoices
from pydantic import AfterValidator, Field, StringConstraints

from brains.scopes import ScopedInput
from brains.shapes import Output, require_content, scrubbed
from memory.recall.schemas import Item

QUESTION_CHARACTERS = 2000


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
