from datetime import date, datetime

from pydantic import Field

from brains.actors import Surface
from brains.shapes import Input, Key, Output, PageInput


class Filters(Input):
    action: Key | None = Field(None, description="An action, or a family such as `memory`.")
    user: Key | None = Field(None, description="A username.")
    surface: Surface | None = None
    since: date | None = Field(None, description="The first day, in UTC.")
    until: date | None = Field(None, description="The last day, in UTC.")


class ListInput(Filters, PageInput):
    pass


class EventOutput(Output):
    id: int
    at: datetime
    user: Key | None = Field(description="Null when the server acted, or the account is gone.")
    surface: str
    action: str
    target: str
    details: dict[str, str | int | bool | None]
    summary: str = Field(description="The details in words, with names in place of ids.")


class EventsOutput(Output):
    items: list[EventOutput]
    next: str | None
