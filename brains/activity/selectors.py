from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, time

from django.db.models import Q, QuerySet

from brains.access import audit_events_visible_to
from brains.activity import schemas
from brains.activity.summaries import Summaries
from brains.actors import Actor, Right
from brains.models import AuditEvent
from brains.pagination import newest_first


def list_events(actor: Actor, payload: schemas.ListInput) -> schemas.EventsOutput:
    events, cursor = newest_first(_matching(actor, payload), payload, by="at")
    return schemas.EventsOutput(items=list(_describe(events)), next=cursor)


def all_events(actor: Actor, filters: schemas.Filters) -> Iterator[schemas.EventOutput]:
    return _describe(_matching(actor, filters).iterator())


def families(actor: Actor) -> list[str]:
    actions = _matching(actor, schemas.Filters()).order_by().values_list("action", flat=True)
    return sorted({action.partition(".")[0] for action in actions.distinct()})


def _matching(actor: Actor, filters: schemas.Filters) -> QuerySet[AuditEvent]:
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


def _describe(events: Iterable[AuditEvent]) -> Iterator[schemas.EventOutput]:
    summaries = Summaries()
    for event in events:
        yield schemas.EventOutput(
            id=event.pk,
            at=event.at,
            user=event.user.username if event.user else None,
            surface=event.surface,
            action=event.action,
            target=event.target,
            details=event.details,
            summary=summaries.of(event),
        )
