from brains.models import Task
from brains.prepared import Prepared, one
from memory.sources.events import Event
from runners.models import Coverage

# A transcript may stamp an event this long before its hook has run, or after.
_SECONDS_BEFORE, _SECONDS_AFTER = 5, 2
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

    if news := [event for event in events if not is_covered(event)]:
        coverage.backfilled_until = max(event.at for event in news)
        coverage.save(update_fields=["backfilled_until"])
    return news


def _lock(task: Task) -> Coverage:
    if coverage := _LOCKED.first(task=task.pk):
        return coverage
    return Coverage.objects.select_for_update().get_or_create(task=task)[0]
