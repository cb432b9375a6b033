"""Appending a host session's events to its source."""

from collections.abc import Sequence
from typing import NamedTuple

from django.utils.text import Truncator

from brains import audit
from brains.actors import Actor
from brains.locks import hold_until_commit
from brains.models import Repository, Task
from memory.learning.scheduling import schedule_learning
from memory.models import Passage, Session, Source
from memory.sources.events import Event, to_passage
from memory.sources.importing import store_passages

_UNTITLED = "Untitled session"


class Captured(NamedTuple):
    accepted: int
    duplicates: int


class Place(NamedTuple):
    """Where a session ran."""

    host: str
    branch: str
    repository: Repository | None
    environment: str


def capture_events(actor: Actor, task: Task, place: Place, events: Sequence[Event]) -> Captured:
    """Store each event once, however often and however concurrently it is posted."""
    passages = {event.id: passage for event in events if (passage := to_passage(event))}
    hold_until_commit("session", task.pk)
    session = Session.objects.select_related("source").filter(task=task).first()
    if session is None:
        if not passages:
            return Captured(accepted=len(events), duplicates=0)
        session = _open_session(actor, task, place, events[0])

    known = session.source.passages.filter(event_id__in=passages).exclude(event_id="")
    stored = set(known.values_list("event_id", flat=True))
    fresh = [passage for event_id, passage in passages.items() if event_id not in stored]
    _name_after_first_prompt(session.source, fresh)
    store_passages(session.source, fresh, start=session.passage_count)

    session.passage_count += len(fresh)
    for event in events:
        if event.at >= session.last_event_at:
            session.last_event_at = event.at
            session.ended_at = event.at if event.kind == "session_end" else None
    if session.passage_count > session.learned_count:
        schedule_learning(session, now=any(event.ends_turn for event in events))
    session.save()

    seen_twice = sum(event.id in passages for event in events) - len(fresh)
    return Captured(accepted=len(events) - seen_twice, duplicates=seen_twice)


def _open_session(actor: Actor, task: Task, place: Place, first: Event) -> Session:
    source = Source.objects.create(
        brain=actor.brain,
        kind=Source.Kind.SESSION,
        title=_UNTITLED,
        ref=task.session_key,
        author=actor.user,
        device_id=actor.token.device_id if actor.token else None,
        repository=place.repository,
        environment=place.environment,
    )
    audit.record(actor, "session.capture", source, task=task.pk)
    return Session.objects.create(
        source=source, task=task, host=place.host, branch=place.branch, last_event_at=first.at
    )


def _name_after_first_prompt(source: Source, passages: Sequence[Passage]) -> None:
    prompts = (passage.text for passage in passages if passage.kind == Passage.Kind.PROMPT)
    if source.title == _UNTITLED and (prompt := next(prompts, None)):
        source.title = Truncator(" ".join(prompt.split())).chars(100)
        source.save(update_fields=["title"])
