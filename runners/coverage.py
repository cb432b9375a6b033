from datetime import timedelta

from brains.models import Task
from memory.sources.events import Event
from runners.models import Coverage

# A host may stamp a prompt this long before its hook has run.
_HOOK_DELAY = timedelta(seconds=5)


def note_live_events(task: Task, events: list[Event]) -> None:
    coverage, _ = Coverage.objects.get_or_create(task=task)
    if events and coverage.live_since is None:
        coverage.live_since = min(event.at for event in events)
        coverage.save(update_fields=["live_since"])


def not_yet_covered(task: Task, events: list[Event]) -> list[Event]:
    """Those of a transcript's events that neither hooks nor an earlier backfill have sent."""
    coverage, _ = Coverage.objects.select_for_update().get_or_create(task=task)
    after, live_since = coverage.backfilled_until, coverage.live_since
    news = [
        event
        for event in events
        if not (after and event.at <= after)
        and not (live_since and event.at >= live_since - _HOOK_DELAY)
    ]
    if news:
        coverage.backfilled_until = max(event.at for event in news)
        coverage.save(update_fields=["backfilled_until"])
    return news
