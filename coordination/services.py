"""List the sessions at work, announce work, and send, read and acknowledge notes."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Max, QuerySet
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import StateConflict, invalid_argument
from brains.core.schemas import Input, WriteInput
from brains.core.scopes import resolve_scope
from brains.core.throttling import throttle_rows
from brains.services.repositories import find_repositories, register_repository
from brains.services.tasks import scope_of_session, set_task_open
from coordination import access, schemas
from coordination.models import Note, Presence, overlapping

LEASE = timedelta(seconds=schemas.LEASE_SECONDS)
_NOTES_SHOWN = 50
_NOTES_PER_TASK = 10
_NOTES_PER_USER = 60


def list_peers(actor: Actor, payload: schemas.PeersInput) -> schemas.PeersOutput:
    """List the other live sessions, those that overlap first.

    Only the repository narrows the list, since files collide whatever the environment.
    """
    keys, own = resolve_scope(actor, payload).repositories, access.own_presence(actor)
    peers, repositories = access.live_presences(actor), find_repositories(actor.brain, keys)
    if keys:
        peers = peers.filter(repository__in=repositories)
    paths = {pk: list(payload.files) for pk in repositories}
    if own and own.repository_id:
        paths.setdefault(own.repository_id, [] if keys else list(payload.files)).extend(own.paths)
    described = [
        _describe(peer, paths.get(peer.repository_id or 0, ())) for peer in peers if peer != own
    ]
    return schemas.PeersOutput(items=sorted(described, key=lambda peer: not peer.overlap))


def show_board(actor: Actor, payload: Input) -> schemas.PeersOutput:
    everyone = list(access.live_presences(actor))

    def paths_beside(peer: Presence) -> Iterable[str]:
        for other in everyone if peer.repository_id else ():
            if other != peer and other.repository_id == peer.repository_id:
                yield from other.paths

    return schemas.PeersOutput(items=[_describe(peer, paths_beside(peer)) for peer in everyone])


def show_inbox(actor: Actor, payload: schemas.InboxInput) -> schemas.InboxOutput:
    if not (own := access.own_presence(actor)):
        return schemas.InboxOutput(items=[], more=False)
    waiting = own.notes.filter(acknowledged_at=None, number__gt=payload.after)
    notes = list(waiting.select_related("sender__user")[: _NOTES_SHOWN + 1])
    return schemas.InboxOutput(items=notes[:_NOTES_SHOWN], more=len(notes) > _NOTES_SHOWN)


def _describe(peer: Presence, paths: Iterable[str]) -> schemas.PeerOutput:
    return schemas.PeerOutput(
        id=peer.pk,
        user=peer.user.username,
        host=peer.host or None,
        repository=peer.repository.key if peer.repository else None,
        environment=peer.environment or None,
        branch=peer.branch or None,
        goal=peer.goal or None,
        planned=peer.planned,
        edited=peer.edited,
        overlap=overlapping(peer.paths, paths),
        started_at=peer.started_at,
        expires_at=peer.expires_at,
    )


def announce(actor: Actor, payload: schemas.AnnounceInput) -> schemas.AnnounceOutput:
    """Update the parts of the actor's presence that the call names, and return its overlaps."""
    scope, own = resolve_scope(actor, payload), lock_presence(actor)
    if own.task.closed_at:
        raise StateConflict("This task is closed. Open another with workspace.start_task.")
    repository = register_repository(actor.brain, scope.only_repository()) or own.repository
    if payload.files and repository is None:
        raise invalid_argument(
            "files", "They need a repository. Work in a git checkout, or name one."
        )
    if repository != own.repository:
        own.repository, own.planned, own.edited = repository, [], []
    own.environment = scope.environment or own.environment
    own.goal = own.goal if payload.goal is None else payload.goal
    own.branch = own.branch if payload.branch is None else payload.branch
    own.planned = own.planned if payload.files is None else list(dict.fromkeys(payload.files))
    own.expires_at = timezone.now() + timedelta(seconds=payload.lease_seconds)
    own.save()
    audit.record(actor, "coordination.announce", own, files=len(own.planned))
    neighbours = access.live_presences(actor).filter(repository=repository).exclude(pk=own.pk)
    peers = [_describe(peer, own.paths) for peer in neighbours]
    return schemas.AnnounceOutput(
        id=own.pk, expires_at=own.expires_at, overlaps=[peer for peer in peers if peer.overlap]
    )


def close(actor: Actor, payload: WriteInput) -> schemas.CloseOutput:
    if not (own := access.own_presence(actor)):
        return schemas.CloseOutput(was_live=False)
    was_live = access.live_presences(actor).filter(pk=own.pk).exists()
    own.goal, own.planned, own.edited, own.expires_at = "", [], [], timezone.now()
    own.save()
    audit.record(actor, "coordination.close", own)
    return schemas.CloseOutput(was_live=was_live)


def send(actor: Actor, payload: schemas.SendInput) -> schemas.SendOutput:
    advisory_lock(Lock.NOTES_FROM, actor.brain.pk, actor.user.pk)
    recipient, sender = access.access_peer(actor, payload.to), lock_presence(actor)
    if recipient == sender:
        raise invalid_argument("to", "That is your own id. coordination.peers shows the others.")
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
    is_live = access.live_presences(actor).filter(pk=recipient.pk).exists()
    return schemas.SendOutput(id=note.pk, number=note.number, live=is_live)


def acknowledge(actor: Actor, payload: schemas.AckInput) -> schemas.AckOutput:
    last = access.access_note(actor, payload.id)
    notes = last.recipient.notes.filter(number__lte=last.number, acknowledged_at=None)
    return schemas.AckOutput(acknowledged=notes.update(acknowledged_at=timezone.now()))


def lock_presence(actor: Actor) -> Presence:
    """Lock and return the actor's own presence, creating it on first use."""
    scope = actor.task_scope
    if scope is None:
        device = access.device_of(actor)
        scope = scope_of_session(actor, host=access.TASKLESS_HOST, session=device, repository=None)
        # A user can close this task like any other, and nothing else would open it again.
        set_task_open(scope.task, True)
    defaults = {"brain": actor.brain, "user": actor.user, "expires_at": timezone.now() + LEASE}
    locking = Presence.objects.select_for_update(no_key=True)
    return locking.get_or_create(task=scope.task, defaults=defaults)[0]


def _check_rate(notes: QuerySet[Note], limit: int, who: str) -> None:
    throttle_rows(notes, "sent_at", limit, f"{who} may send {limit} notes a minute.")
