"""Appending a host session's events to its source."""

from collections.abc import Sequence
from textwrap import shorten
from typing import NamedTuple

from django.utils import timezone

from brains import audit
from brains.actors import Actor
from brains.locks import hold_until_commit
from brains.models import Repository, Task
from brains.prepared import Prepared, many, one
from memory.learning.scheduling import schedule_learning
from memory.models import Passage, Session, SharedBy, Source
from memory.policies.capture import cut_to_size, is_excluded
from memory.policies.selectors import capture_policy_of
from memory.sources.events import Event, by_author, to_passage
from memory.sources.sharing import begins_shared
from memory.sources.storing import store_passages

UNTITLED = "Untitled session"
_SESSION = Prepared(Session.objects.select_related("source").filter(task=one("task", "uuid")))
_STORED = Prepared(
    Passage.objects.filter(source=one("source", "uuid"), event_id__in=many("ids", "text"))
    .exclude(event_id="")
    .order_by()
    .values_list("event_id")
)


class Captured(NamedTuple):
    accepted: int
    duplicates: int


class Place(NamedTuple):
    """Where a session ran."""

    host: str
    branch: str
    repository: Repository | None
    environment: str
    unmerged_branch: str = ""
    # False for a backfill, whose user was never told that it would be shared.
    is_live: bool = False


def capture_events(actor: Actor, task: Task, place: Place, events: Sequence[Event]) -> Captured:
    """Store each event once, however often and however concurrently it is posted."""
    passages = _allowed_passages(actor, events)
    hold_until_commit("session", task.pk)
    session = _SESSION.first(task=task.pk)
    if session is None:
        if not passages or actor.brain.tombstones.filter(erased_ids__contains=[task.pk]).exists():
            return Captured(accepted=len(events), duplicates=0)
        session = _open_session(actor, task, place, events[0])

    stored = {event_id for (event_id,) in _STORED.rows(source=session.pk, ids=list(passages))}
    fresh = [passage for event_id, passage in passages.items() if event_id not in stored]
    for passage in fresh:
        passage.branch = place.unmerged_branch
    store_passages(session.source, fresh, start=session.passage_count)
    if session.source.title == UNTITLED:
        name_session(session.source)

    session.received_at, session.expired_at = timezone.now(), None
    session.passage_count += len(fresh)
    for event in events:
        if event.at >= session.last_event_at:
            session.last_event_at = event.at
            session.ended_at = event.at if event.kind == "session_end" else None
    if session.passage_count > session.learned_count:
        schedule_learning(session, now=any(event.ends_turn for event in events))
    session.save()

    posted = {event.id for event in events}
    seen_twice = sum(event.id in passages for event in events) - sum(
        passage.event_id in posted for passage in fresh
    )
    return Captured(accepted=len(events) - seen_twice, duplicates=seen_twice)


def _allowed_passages(actor: Actor, events: Sequence[Event]) -> dict[str, Passage]:
    policy = capture_policy_of(actor.brain)
    passages = {}
    for event in (part for whole in events for part in by_author(whole)):
        if (passage := to_passage(event)) and not is_excluded(policy, passage):
            cut_to_size(policy, passage)
            passages[event.id] = passage
    return passages


def _open_session(actor: Actor, task: Task, place: Place, first: Event) -> Session:
    is_shared = place.is_live and begins_shared(actor.brain, task, first.at)
    source = Source.objects.create(
        shared_by=SharedBy.BRAIN if is_shared else "",
        brain=actor.brain,
        kind=Source.Kind.SESSION,
        title=UNTITLED,
        ref=task.session_key.rpartition(":")[0],
        author=actor.user,
        device_id=actor.token.device_id if actor.token else None,
        repository=place.repository,
        environment=place.environment,
    )
    audit.record(actor, "session.capture", source, task=task.pk)
    return Session.objects.create(
        source=source,
        task=task,
        host=place.host,
        branch=place.branch,
        last_event_at=first.at,
        reaches_personal_brain=actor.personal_brain is not None,
    )


def name_session(source: Source) -> None:
    """Title a session after its first prompt."""
    prompt = source.passages.filter(kind=Passage.Kind.PROMPT).first()
    source.title = shorten(prompt.text, 100, placeholder="…") if prompt else UNTITLED
    source.save(update_fields=["title"])
