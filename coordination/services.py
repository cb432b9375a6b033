"""Announce work, and send and acknowledge notes."""

from datetime import timedelta

from django.db.models import Max, QuerySet
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Invalid, StateConflict
from brains.core.schemas import WriteInput
from brains.core.scopes import resolve_scope
from brains.core.throttling import throttle_rows
from brains.models import Task
from brains.services.repositories import register_repository
from brains.services.tasks import scope_of_session, set_task_open
from coordination import schemas
from coordination.access import (
    TASKLESS_HOST,
    access_note,
    access_peer,
    device_of,
    live_presences,
    own_presence,
)
from coordination.models import Note, Presence
from coordination.selectors import describe_peer

LEASE = timedelta(seconds=schemas.LEASE_SECONDS)
_NOTES_PER_TASK = 10
_NOTES_PER_USER = 60


def announce(actor: Actor, payload: schemas.AnnounceInput) -> schemas.AnnounceOutput:
    """Update the parts of the actor's presence that the call names, and return its overlaps."""
    scope, own = resolve_scope(actor, payload), lock_presence(actor)
    if own.task.closed_at:
        raise StateConflict("This task is closed. Open another with workspace.start_task.")
    repository = register_repository(actor.brain, scope.only_repository()) or own.repository
    if payload.files and repository is None:
        raise Invalid("files: They need a repository. Name one, or pass the session's task.")
    if repository != own.repository:
        own.repository, own.planned, own.edited = repository, [], []
    own.environment = scope.environment or own.environment
    own.goal = own.goal if payload.goal is None else payload.goal
    own.branch = own.branch if payload.branch is None else payload.branch
    own.planned = own.planned if payload.files is None else list(dict.fromkeys(payload.files))
    own.expires_at = timezone.now() + timedelta(seconds=payload.lease_seconds)
    own.save()
    audit.record(actor, "coordination.announce", own, files=len(own.planned))
    neighbours = live_presences(actor).filter(repository=repository).exclude(pk=own.pk)
    peers = [describe_peer(peer, own.paths) for peer in neighbours]
    return schemas.AnnounceOutput(
        id=own.pk, expires_at=own.expires_at, overlaps=[peer for peer in peers if peer.overlap]
    )


def close(actor: Actor, payload: WriteInput) -> schemas.CloseOutput:
    if not (own := own_presence(actor)):
        return schemas.CloseOutput(was_live=False)
    was_live = live_presences(actor).filter(pk=own.pk).exists()
    own.goal, own.planned, own.edited, own.expires_at = "", [], [], timezone.now()
    own.save()
    audit.record(actor, "coordination.close", own)
    return schemas.CloseOutput(was_live=was_live)


def send(actor: Actor, payload: schemas.SendInput) -> schemas.SendOutput:
    advisory_lock(Lock.NOTES_FROM, actor.brain.pk, actor.user.pk)
    recipient, sender = access_peer(actor, payload.to), lock_presence(actor)
    if recipient == sender:
        raise Invalid("to: That is your own id. coordination.peers shows the others.")
    # The same text within a minute is the same note: an agent seldom retries with a request_id.
    recent = sender.sent.filter(sent_at__gt=timezone.now() - timedelta(minutes=1))
    note = recent.filter(recipient=recipient, text=payload.text).last()
    if note is None or note.acknowledged_at:
        by_user = Note.objects.filter(sender__brain=actor.brain, sender__user=actor.user)
        _check_rate(sender.sent.all(), _NOTES_PER_TASK, "A task")
        _check_rate(by_user, _NOTES_PER_USER, "One user's agents")
        # Held until the commit, so that no note appears before one with a lower number.
        advisory_lock(Lock.NOTES_TO, recipient.pk)
        number = (recipient.notes.aggregate(last=Max("number"))["last"] or 0) + 1
        note = recipient.notes.create(sender=sender, number=number, text=payload.text)
        audit.record(actor, "coordination.send", note, to=recipient.pk)
    is_live = live_presences(actor).filter(pk=recipient.pk).exists()
    return schemas.SendOutput(id=note.pk, number=note.number, live=is_live)


def acknowledge(actor: Actor, payload: schemas.AckInput) -> schemas.AckOutput:
    last = access_note(actor, payload.id)
    notes = last.recipient.notes.filter(number__lte=last.number, acknowledged_at=None)
    return schemas.AckOutput(acknowledged=notes.update(acknowledged_at=timezone.now()))


def lock_presence(actor: Actor) -> Presence:
    """Lock and return the actor's own presence, creating it on first use."""
    task = _task_of(actor)
    defaults = {"brain": actor.brain, "user": actor.user, "expires_at": timezone.now() + LEASE}
    locking = Presence.objects.select_for_update(no_key=True)
    return locking.get_or_create(task=task, defaults=defaults)[0]


def _task_of(actor: Actor) -> Task:
    if actor.task_scope:
        return actor.task_scope.task
    scope = scope_of_session(actor, host=TASKLESS_HOST, session=device_of(actor), repository=None)
    # A user can close this task like any other, and nothing else would open it again.
    set_task_open(scope.task, True)
    return scope.task


def _check_rate(notes: QuerySet[Note], limit: int, who: str) -> None:
    throttle_rows(notes, "sent_at", limit, f"{who} may send {limit} notes a minute.")
