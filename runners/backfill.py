"""Backfill: sessions that are read from a host's transcripts, and not sent by its hooks.

A session may arrive both ways, so its `Coverage` records which parts are stored already.
"""

import json
from datetime import timedelta

from django.db.models import Case, Func, IntegerField, Sum, When
from django.db.models.functions import Least

from brains.core.actors import Actor
from brains.core.schemas import paginate
from brains.core.sql import fetch_prepared
from brains.models import Task
from memory.access import visible_sources
from memory.models import Origin, Passage, Session
from memory.sources.capture import Event
from recollect_client._shared.checkpoints import RESULT_CHARACTERS, UNCLIPPED_KINDS
from runners.models import Coverage
from runners.schemas import BackfilledInput, BackfilledOutput, BackfilledSession

# A transcript may stamp an event this long before its hook has run, or after.
_SECONDS_BEFORE, _SECONDS_AFTER = 5, 2
# Backfill moves an event by microseconds, to keep a session's times apart.
_SAME_MOMENT = timedelta(seconds=1)
_OPENING_EVENTS = 5

# An upload changes only the last turn, so the earlier ones stay in the database.
_LOCK_LAST_TURN = """
    SELECT jsonb_path_query_array(live_turns, '$[last]')::text
    FROM runners_coverage WHERE task_id = %s FOR UPDATE
"""
_REPLACE_LAST_TURN = """
    UPDATE runners_coverage SET live_turns = (live_turns - -1) || %s::jsonb WHERE task_id = %s
"""


def list_backfilled(actor: Actor, payload: BackfilledInput) -> BackfilledOutput:
    """List the user's backfilled sessions, for `recollect learn` to have their host read."""
    sessions = Session.objects.filter(
        source__in=visible_sources(actor).filter(brain=actor.brain, author=actor.user),
        task__in=Coverage.objects.filter(backfilled_until__isnull=False).values("task"),
        expired_at=None,
    )
    if payload.since:
        sessions = sessions.filter(last_event_at__gte=payload.since)
    page, cursor = paginate(sessions, payload, by="last_event_at")
    whole = Func("text", function="octet_length", output_field=IntegerField())
    sent = Case(When(kind__in=UNCLIPPED_KINDS, then=whole), default=Least(whole, RESULT_CHARACTERS))
    passages = Passage.objects.filter(source__in=[session.pk for session in page]).order_by()
    own = passages.exclude(origin=Origin.OUTSIDE)
    sizes = dict(own.values_list("source").annotate(size=Sum(sent)))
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


def record_live_events(task: Task, events: list[Event]) -> None:
    """Record which turns the hooks have covered, since they may be off for part of a session."""
    rows = fetch_prepared(_LOCK_LAST_TURN, [task.pk])
    turns = json.loads(rows[0][0]) if rows else _lock(task).live_turns[-1:]
    for event in (event for event in events if event.kind != "session_end"):
        moment = event.at.timestamp()
        if not turns or (event.kind == "prompt" and moment > turns[-1][1] + _SECONDS_BEFORE):
            turns.append([moment, moment])
        turns[-1][1] = max(turns[-1][1], moment)
    fetch_prepared(_REPLACE_LAST_TURN, [json.dumps(turns), task.pk])


def new_backfill_events(task: Task, events: list[Event]) -> list[Event]:
    """Return the events that no hook or earlier backfill has sent, and record them as covered."""
    coverage = _lock(task)

    def is_covered(event: Event) -> bool:
        if coverage.backfilled_until and event.at <= coverage.backfilled_until:
            return True
        moment = event.at.timestamp()
        return any(
            start - _SECONDS_BEFORE <= moment <= end + _SECONDS_AFTER
            for start, end in coverage.live_turns
        )

    if new := _not_in_another_session(task, [event for event in events if not is_covered(event)]):
        coverage.backfilled_until = max(event.at for event in new)
        coverage.save(update_fields=["backfilled_until"])
    return new


def _not_in_another_session(task: Task, events: list[Event]) -> list[Event]:
    """Leave out the history that a fork shares, where its transcript does not name its original."""
    if not events:
        return []
    others = Passage.objects.filter(
        source__brain=task.brain_id,
        source__author=task.user_id,
        source__session__last_event_at__gte=events[0].at - _SAME_MOMENT,
    ).exclude(event_id="")
    # Shared history comes first, so a few events find the sessions that have it.
    opening = others.filter(event_id__in=[event.id for event in events[:_OPENING_EVENTS]])
    sharing_sources = set(opening.values_list("source", flat=True))
    shared = others.filter(source__in=sharing_sources, event_id__in=[event.id for event in events])
    times = {event_id: at for event_id, at in shared.values_list("event_id", "at") if at}
    return [e for e in events if e.id not in times or abs(times[e.id] - e.at) > _SAME_MOMENT]


def _lock(task: Task) -> Coverage:
    return Coverage.objects.select_for_update().get_or_create(task=task)[0]
