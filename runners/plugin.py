"""What the plugin asks of the server: context for a hook, and storage for its events."""

from dataclasses import replace
from typing import Any

from brains.actors import Actor
from brains.errors import Invalid
from brains.models import Repository, TaskScope
from brains.operation import parse
from brains.services.repositories import register_repository
from brains.services.tasks import scope_of_session, set_task_open
from memory.recall import briefing
from memory.sources.capture import Place, capture_events
from memory.sources.events import Event
from runners import schemas


def give_context(actor: Actor, payload: schemas.ContextInput) -> schemas.ContextOutput:
    scope = _task_scope(actor, payload.session)
    set_task_open(scope.task, True)
    actor = replace(actor, task_scope=scope)
    if payload.event == "session_start":
        if actor.can_contribute:
            _register(actor, payload.session)
        was_lost = payload.source in ("compact", "clear")
        brief = briefing.brief_on_start(actor, context_was_lost=was_lost)
    elif payload.event == "prompt":
        brief = briefing.brief_on_prompt(actor, payload.prompt)
    elif payload.event == "command_failed":
        brief = briefing.brief_on_failure(actor, payload.output)
    else:
        brief = briefing.brief_on_file(actor, payload.path)
    return schemas.ContextOutput(
        task=scope.task_id,
        context=brief.context,
        captures=actor.can_contribute,
        items=[
            schemas.AnchoredItem(url=item.url, repository=item.repository, anchors=item.anchors)
            for item in brief.items
            if item.anchors
        ],
    )


def capture(actor: Actor, payload: schemas.CaptureInput) -> schemas.CaptureOutput:
    events, rejected = _sort_out(payload.events)
    session, scope = payload.session, _task_scope(actor, payload.session)
    place = Place(session.host, session.branch or "", _register(actor, session), scope.environment)
    captured = capture_events(actor, scope.task, place, events)
    if events and events[-1].kind == "session_end":
        set_task_open(scope.task, False)
    return schemas.CaptureOutput(**captured._asdict(), rejected=rejected)


def _task_scope(actor: Actor, session: schemas.HostSession) -> TaskScope:
    return scope_of_session(
        actor, host=session.host, session=session.id, repository=session.repository
    )


def _register(actor: Actor, session: schemas.HostSession) -> Repository | None:
    return register_repository(actor.brain, session.repository, session.aliases)


def _sort_out(posted: list[Any]) -> tuple[list[Event], list[schemas.Rejection]]:
    events, rejected = [], []
    for raw in posted:
        try:
            events.append(parse(Event, raw))
        except Invalid as error:
            event_id = str(raw.get("id"))[:64] if isinstance(raw, dict) and "id" in raw else None
            rejected.append(schemas.Rejection(id=event_id, reason=error.message))
    return events, rejected
