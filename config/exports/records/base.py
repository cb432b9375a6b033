"""The types and base classes that every record is made of."""

from datetime import UTC, datetime
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

Number = Annotated[int, Field(ge=0, lt=2**31)]
Copies = Annotated[int, Field(ge=0, lt=2**15)]

Origin = Literal["user", "document", "local", "agent", "outside"]
EventKind = Literal["prompt", "reply", "command", "edit", "read", "tool"]
PassageKind = Literal["text", "code", "outline", "turn", EventKind]


def without_nul(text: str) -> str:
    if "\x00" in text:
        raise ValueError("It holds a NUL character, which cannot be stored")
    return text


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("That time is out of range") from None


Text = Annotated[str, AfterValidator(without_nul)]
Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class Part(BaseModel):
    # A misspelt field would otherwise be lost without a word.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Record(Part):
    """One line of a JSON Lines file."""

    file: ClassVar[str]
