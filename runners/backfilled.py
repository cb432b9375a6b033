"""The sessions that `recollect learn` has a user's own host read."""

from datetime import datetime
from uuid import UUID

from django.db.models import Case, Func, IntegerField, Sum, When
from django.db.models.functions import Least
from pydantic import Field

from brains.actors import Actor
from brains.pagination import newest_first
from brains.shapes import Moment, Output, PageInput
from memory.access import visible_sources
from memory.models import Origin, Passage, Session
from recollect_client._learning.windows import RESULT_CHARACTERS, WORDS
from runners.models import Coverage


class BackfilledInput(PageInput):
    since: Moment | None = Field(None, description="Leave out sessions that ended earlier.")


class BackfilledSession(Output):
    id: UUID = Field(description="Its source, for source.inspect.")
    task: UUID
    host: str
    last_event_at: datetime
    passages: int = Field(description="The position that its next passage would have.")
    size: int = Field(description="In bytes, with results clipped and without outside content.")


class BackfilledOutput(Output):
    items: list[BackfilledSession]
    next: str | None


def list_backfilled(actor: Actor, payload: BackfilledInput) -> BackfilledOutput:
    sessions = Session.objects.filter(
        source__in=visible_sources(actor).filter(brain=actor.brain, author=actor.user),
        task__in=Coverage.objects.filter(backfilled_until__isnull=False).values("task"),
        expired_at=None,
    )
    if payload.since:
        sessions = sessions.filter(last_event_at__gte=payload.since)
    page, cursor = newest_first(sessions, payload, by="last_event_at")
    sizes = _sizes([session.pk for session in page])
    items = [
        BackfilledSession(
            id=session.pk,
            task=session.task_id,
            host=session.host,
            last_event_at=session.last_event_at,
            passages=session.passage_count,
            size=sizes.get(session.pk, 0),
        )
        for session in page
    ]
    return BackfilledOutput(items=items, next=cursor)


def _sizes(source_ids: list[UUID]) -> dict[UUID, int]:
    whole = Func("text", function="octet_length", output_field=IntegerField())
    sent = Case(When(kind__in=WORDS, then=whole), default=Least(whole, RESULT_CHARACTERS))
    passages = Passage.objects.filter(source__in=source_ids).exclude(origin=Origin.OUTSIDE)
    return dict(passages.order_by().values_list("source").annotate(size=Sum(sent)))
