"""Inputs and outputs of the operations on sources."""

import base64
from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from brains.core import schemas as core
from brains.core.errors import Invalid
from brains.core.scopes import ScopedInput
from memory.links import SourceId
from memory.models import Origin, Passage, Source

Ref = Annotated[str, StringConstraints(max_length=500), core.scrubbed(500)]
Title = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=300),
    core.scrubbed(300),
    AfterValidator(core.require_content),
]
# The database stores "" where the API says null.
OptionalText = Annotated[str | None, BeforeValidator(lambda text: text or None)]


def _known_encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name, "replace")
    except (LookupError, ValueError):
        raise ValueError("Give an encoding such as utf-8, cp1250 or shift_jis") from None
    return name


Encoding = Annotated[str, StringConstraints(max_length=40), AfterValidator(_known_encoding)]


def decode_base64(content_base64: str, argument: str = "content_base64") -> bytes:
    """Decode base64, accepting line breaks, missing padding and the URL-safe alphabet."""
    compact = "".join(content_base64.split()).rstrip("=")
    try:
        return base64.b64decode(compact + "=" * (-len(compact) % 4), "-_", validate=True)
    except ValueError:
        raise Invalid(f"{argument} is not base64. Encode the file's bytes.") from None


class Turn(core.StrictModel):
    ref: Ref = ""
    speaker: core.Label = ""
    text: str = Field(max_length=200_000)
    at: core.Moment | None = None


class ImportInput(ScopedInput, core.WriteInput):
    title: Title
    ref: Ref | None = Field(
        None, description="Your name for it, such as a path. New text under it is a new version."
    )
    text: core.LongText | None = None
    turns: list[Turn] | None = Field(None, min_length=1, max_length=10_000)
    filename: Ref | None = Field(None, description="Its extension tells the format.")
    content_base64: core.Base64 | None = Field(None, description="The file: at most 10 MiB.")
    encoding: Encoding | None = Field(None, description="A text file's. Default: detected.")
    replace: bool | None = Field(
        None, description="Whether it replaces a file of its name. Default: only one of yours."
    )
    modified_at: core.Moment | None = Field(None, description="The document's date. Default: now.")

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if [self.text, self.turns, self.content_base64].count(None) != 2:
            raise ValueError("Give one of text, turns, or filename with content_base64")
        if self.content_base64 is not None and not self.filename:
            raise ValueError("Give the filename that goes with content_base64")
        return self


class ImportOutput(core.Output):
    id: UUID
    title: str = Field("", description="With your username, if another's file has its name.")
    version: int
    passages: int
    changed: bool = Field(description="False if this very content was already stored.")
    warnings: list[str]


class ListSourcesInput(ScopedInput, core.PageInput):
    kind: Annotated[list[Source.Kind], Field(max_length=20)] | Source.Kind | None = None


class InspectSourceInput(core.Input):
    id: SourceId
    start: int = Field(0, ge=0, le=2**31 - 1, description="The first passage's position.")
    limit: int = Field(50, ge=1, le=200)


class ShareInput(core.WriteInput):
    id: SourceId
    shared: bool = Field(True, description="False makes it private again.")


class SourceOutput(core.Output):
    id: UUID
    kind: Source.Kind
    title: str
    ref: str | None
    path: str | None
    version: int
    current: bool
    private: bool = Field(False, description="Whether it is a session that only you can read.")
    author: str
    repository: str | None
    environment: str | None
    created_at: datetime
    url: str


class SourcesOutput(core.Output):
    items: list[SourceOutput]
    next: str | None


class PassageOutput(core.Output):
    position: int
    kind: Passage.Kind
    origin: Origin
    text: str
    ref: OptionalText
    speaker: OptionalText
    at: datetime | None
    line: int | None
    page: int | None
    heading: OptionalText
    succeeded: bool | None


class SourceDetailOutput(SourceOutput):
    passages: list[PassageOutput]
    next: int | None = Field(description="Pass it as `start` to read on.")
