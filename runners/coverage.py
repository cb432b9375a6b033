"""Which of a transcript's events are stored already, whoever sent them."""

from datetime import timedelta

from brains.models import Task
from brains.prepared import Prepared, one
from memory.models import Passage
from memory.sources.events import Event
from runners.models import Coverage

# A transcript may stamp an event this long before its hook has run, or after.
_SECONDS_BEFORE, _SECONDS_AFTER = 5, 2
# Backfill moves an event by microseconds, to keep a session's times apart.
_SAME_MOMENT = timedelta(seconds=1)
_OPENING_EVENTS = 5
_LOCKED = Prepared(Coverage.objects.select_for_update().filter(task=one("task", "uuid")))


def note_live_events(task: Task, events: list[Event]) -> None:
    """By turns, since hooks may be off for some of a session that is resumed."""
    coverage = _lock(task)
    turns = coverage.live_turns
    for event in (event for event in events if event.kind != "session_end"):
        moment = event.at.timestamp()
        if not turns or (event.kind == "prompt" and moment > turns[-1][1] + _SECONDS_BEFORE):
            turns.append([moment, moment])
        turns[-1][1] = max(turns[-1][1], moment)
    coverage.save(update_fields=["live_turns"])


def not_yet_covered(task: Task, events: list[Event]) -> list[Event]:
    """Those of a transcript's events that neither hooks nor an earlier backfill have sent."""
    coverage = _lock(task)

    def is_covered(event: Event) -> bool:
        if coverage.backfilled_until and event.at <= coverage.backfilled_until:
            return True
        moment = event.at.timestamp()
        return any(
            start - _SECONDS_BEFORE <= moment <= end + _SECONDS_AFTER
            for start, end in coverage.live_turns
        )

    if news := _not_in_another_session(task, [event for event in events if not is_covered(event)]):
        coverage.backfilled_until = max(event.at for event in news)
        coverage.save(update_fields=["backfilled_until"])
    return news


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
    relatives = set(opening.values_list("source", flat=True))
    shared = others.filter(source__in=relatives, event_id__in=[event.id for event in events])
    times = {event_id: at for event_id, at in shared.values_list("event_id", "at") if at}
    return [e for e in events if e.id not in times or abs(times[e.id] - e.at) > _SAME_MOMENT]


def _lock(task: Task) -> Coverage:
    if coverage := _LOCKED.first(task=task.pk):
        return coverage
    return Coverage.objects.select_for_update().get_or_create(task=task)[0]
