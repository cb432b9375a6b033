"""Reading the audit log: the `activity.list` operation, summaries in words, and CSV."""

import codecs
import csv
import json
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time
from typing import IO

from django.contrib.auth.models import Group, User
from django.db import connection
from django.db.models import Q, QuerySet
from pydantic import Field

from brains.access import audit_events_visible_to
from brains.core.actors import Actor, Right, Surface
from brains.core.operation import NOT_MCP, Operation
from brains.core.schemas import Input, Key, Output, PageInput, paginate
from brains.models import AuditEvent

# Details that hold an id, and the word that a summary uses for each.
_NAMED = {"user": "user", "group": "team"}
# Steps through the index from one action to the next, where DISTINCT would read the whole log.
_ACTIONS = """
    WITH RECURSIVE known (action) AS (
        SELECT min(action) FROM brains_auditevent
        UNION ALL
        SELECT (SELECT min(action) FROM brains_auditevent WHERE action > known.action)
        FROM known WHERE action IS NOT NULL
    )
    SELECT known.action FROM known, LATERAL (
        SELECT action, brain_id FROM brains_auditevent
        WHERE (action, brain_id) >= (known.action, %(brain)s) ORDER BY action, brain_id LIMIT 1
    ) AS next
    WHERE next.action = known.action AND next.brain_id = %(brain)s
"""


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


def list_events(actor: Actor, payload: ListInput) -> EventsOutput:
    events, cursor = paginate(_matching(actor, payload), payload, by="at")
    return EventsOutput(items=list(_describe(events)), next=cursor)


LIST = Operation(
    name="activity.list",
    summary="List the Brain's audit log, newest first.",
    input=ListInput,
    output=EventsOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=list_events,
    reads_only=True,
)
ALL = (LIST,)


def action_families(actor: Actor) -> list[str]:
    actor.require(Right.MANAGE)
    with connection.cursor() as cursor:
        cursor.execute(_ACTIONS, {"brain": actor.brain.pk})
        return sorted({action.partition(".")[0] for (action,) in cursor.fetchall()})


def export_csv(actor: Actor, filters: Filters, file: IO[bytes]) -> None:
    # Without the byte order mark, Excel reads the file in the local code page.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file), quoting=csv.QUOTE_ALL)
    writer.writerow(("at", "user", "surface", "action", "target", "details", "summary"))
    for event in _describe(_matching(actor, filters).iterator()):
        at = event.at.isoformat(timespec="seconds")
        details = json.dumps(event.details, ensure_ascii=False)
        cells = (at, event.user or "", event.surface, event.action, event.target, details)
        writer.writerow(map(_escape_formula, (*cells, event.summary)))


def _escape_formula(cell: str) -> str:
    """Quote a cell that a spreadsheet would run as a formula, full-width signs included."""
    start = unicodedata.normalize("NFKC", cell).lstrip()
    return f"'{cell}" if start.startswith(("=", "+", "-", "@")) else cell


def _matching(actor: Actor, filters: Filters) -> QuerySet[AuditEvent]:
    actor.require(Right.MANAGE)
    events = audit_events_visible_to(actor.user).filter(brain=actor.brain).select_related("user")
    if action := filters.action:
        events = events.filter(Q(action=action) | Q(action__startswith=f"{action}."))
    if filters.user:
        events = events.filter(user__username__iexact=filters.user.strip())
    if filters.surface:
        events = events.filter(surface=filters.surface)
    if filters.since:
        events = events.filter(at__gte=datetime.combine(filters.since, time.min, UTC))
    if filters.until:
        events = events.filter(at__lte=datetime.combine(filters.until, time.max, UTC))
    return events


def _describe(events: Iterable[AuditEvent]) -> Iterator[EventOutput]:
    summaries = Summaries()
    for event in events:
        yield EventOutput(
            id=event.pk,
            at=event.at,
            user=event.user.username if event.user else None,
            surface=event.surface,
            action=event.action,
            target=event.target,
            details=event.details,
            summary=summaries.of(event),
        )


class Summaries:
    """Puts events into words, with names in place of ids. It loads the names only once."""

    def __init__(self) -> None:
        self._names = {
            "user": dict(User.objects.values_list("pk", "username")),
            "group": dict(Group.objects.values_list("pk", "name")),
        }

    def of(self, event: AuditEvent) -> str:
        kind, _, key = event.target.partition(":")
        about = [(kind, int(key))] if kind in _NAMED and key.isdecimal() else []
        parts = [*about, *sorted(event.details.items(), key=lambda pair: pair[0] not in _NAMED)]
        return " · ".join(
            self._describe(name, value)
            for name, value in parts
            if value not in (None, "") and (name, value) != ("self_granted", False)
        )

    def _describe(self, name: str, value: object) -> str:
        if name not in _NAMED or type(value) is not int:
            words = {True: "yes", False: "no"}[value] if isinstance(value, bool) else value
            return f"{name.replace('_', ' ')} {words}"
        return f"{_NAMED[name]} {self._names[name].get(value, f'{value} (deleted)')}"
