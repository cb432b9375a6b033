"""Which presences and notes an actor may see."""

from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from brains.core.actors import Actor
from brains.core.errors import NotFound
from brains.services.tasks import session_key
from coordination.models import Note, Presence

# Calls that name no task share one task for each device, under this host.
TASKLESS_HOST = "api"


def live_presences(actor: Actor) -> QuerySet[Presence]:
    live = Presence.objects.filter(
        brain=actor.brain, expires_at__gt=timezone.now(), task__closed_at=None, user__is_active=True
    )
    return live.select_related("user", "repository").order_by("started_at")


def own_presence(actor: Actor) -> Presence | None:
    own = Presence.objects.filter(brain=actor.brain, user=actor.user)
    if actor.task_scope:
        return own.filter(task=actor.task_scope.task_id).first()
    return own.filter(task__session_key=session_key(TASKLESS_HOST, device_of(actor), None)).first()


def device_of(actor: Actor) -> str:
    return str(actor.token.device_id) if actor.token else "portal"


def access_peer(actor: Actor, peer_id: UUID) -> Presence:
    if peer := Presence.objects.filter(brain=actor.brain, pk=peer_id).first():
        return peer
    raise NotFound("There is no such peer in this Brain. coordination.peers shows their ids.")


def access_note(actor: Actor, note_id: UUID) -> Note:
    notes = Note.objects.filter(recipient__brain=actor.brain, recipient__user=actor.user)
    if note := notes.filter(pk=note_id).first():
        return note
    raise NotFound("You have no such note. coordination.inbox shows their ids.")
