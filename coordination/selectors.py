"""List the sessions at work, and a session's notes."""

from collections.abc import Iterable

from brains.core.actors import Actor
from brains.core.schemas import Input
from brains.core.scopes import resolve_scope
from brains.services.repositories import find_repositories
from coordination import schemas
from coordination.access import live_presences, own_presence
from coordination.models import Presence, overlapping

_NOTES_SHOWN = 50


def list_peers(actor: Actor, payload: schemas.PeersInput) -> schemas.PeersOutput:
    """List the other live sessions, those that overlap first.

    Only the repository narrows the list, since files collide whatever the environment.
    """
    keys, own = resolve_scope(actor, payload).repositories, own_presence(actor)
    peers, repositories = live_presences(actor), find_repositories(actor.brain, keys)
    if keys:
        peers = peers.filter(repository__in=repositories)
    paths = {pk: list(payload.files) for pk in repositories}
    if own and own.repository_id:
        paths.setdefault(own.repository_id, [] if keys else list(payload.files)).extend(own.paths)
    described = [
        describe_peer(peer, paths.get(peer.repository_id or 0, ())) for peer in peers if peer != own
    ]
    return schemas.PeersOutput(items=sorted(described, key=lambda peer: not peer.overlap))


def show_board(actor: Actor, payload: Input) -> schemas.PeersOutput:
    everyone = list(live_presences(actor))

    def paths_beside(peer: Presence) -> Iterable[str]:
        for other in everyone if peer.repository_id else ():
            if other != peer and other.repository_id == peer.repository_id:
                yield from other.paths

    return schemas.PeersOutput(items=[describe_peer(peer, paths_beside(peer)) for peer in everyone])


def show_inbox(actor: Actor, payload: schemas.InboxInput) -> schemas.InboxOutput:
    if not (own := own_presence(actor)):
        return schemas.InboxOutput(items=[], more=False)
    waiting = own.notes.filter(acknowledged_at=None, number__gt=payload.after)
    notes = list(waiting.select_related("sender__user")[: _NOTES_SHOWN + 1])
    return schemas.InboxOutput(items=notes[:_NOTES_SHOWN], more=len(notes) > _NOTES_SHOWN)


def describe_peer(peer: Presence, paths: Iterable[str]) -> schemas.PeerOutput:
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
