"""List the devices that hold tokens, and cut one off from one Brain or from all."""

from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from brains import audit
from brains.access import actor_for_user
from brains.core.actors import Actor
from brains.core.errors import Forbidden, NotFound
from brains.core.operation import invoke
from brains.models import Device
from brains.operations import LIST_TOKENS, REVOKE_TOKEN
from brains.schemas import TokenOutput
from runners.serving.operations import REMOVE
from tools.calls.lifecycle import refuse_disallowed_calls
from tools.models import Call


class DeviceSummary:
    def __init__(self, tokens: list[TokenOutput]) -> None:
        self.id, self.name, self.user = tokens[0].device_id, tokens[0].device, tokens[0].user
        self.live_tokens = [token for token in tokens if not token.revoked_at]
        self.last_used_at = max((t.last_used_at for t in tokens if t.last_used_at), default=None)


def list_devices(actor: Actor) -> list[DeviceSummary]:
    held: dict[UUID, list[TokenOutput]] = {}
    for token in invoke(LIST_TOKENS, actor, {}).items:
        held.setdefault(token.device_id, []).append(token)
    devices = [DeviceSummary(tokens) for tokens in held.values()]
    return sorted(devices, key=lambda device: (not device.live_tokens, device.user, device.name))


@transaction.atomic
def disconnect_device(actor: Actor, device_id: UUID) -> DeviceSummary:
    """Revoke the tokens that a device holds for the actor's Brain."""
    device = next((device for device in list_devices(actor) if device.id == device_id), None)
    if device is None:
        raise NotFound("There is no such device in this Brain.")
    for token in device.live_tokens:
        invoke(REVOKE_TOKEN, actor, {"id": token.id})
    return device


@transaction.atomic
def revoke_device(administrator: User, device: Device) -> None:
    """Revoke a device's tokens and runners in every Brain. Its row stays, as claims name it.

    Nobody else can act in its user's personal Brain, so what it holds there is ended directly.
    That reads nothing, and is recorded in that Brain's own log.
    """
    if not administrator.is_superuser:
        raise Forbidden("Only a superuser may revoke a whole device. Revoke its tokens instead.")
    for token in device.tokens.filter(parent=None, revoked_at=None).select_related("brain"):
        if token.brain.is_personal:
            token.revoked_at = timezone.now()
            token.save(update_fields=["revoked_at"])
            audit.record_in_admin(administrator, "token.revoke", token)
        else:
            invoke(REVOKE_TOKEN, actor_for_user(administrator, token.brain.slug), {"id": token.pk})
    for runner in device.runners.select_related("brain"):
        if runner.brain.is_personal:
            audit.record_in_admin(administrator, "runner.remove", runner)
            runner.delete()
        else:
            invoke(REMOVE, actor_for_user(administrator, runner.brain.slug), {"id": runner.pk})
    refuse_disallowed_calls(Call.objects.filter(user=device.user_id))
    audit.record_in_admin(administrator, "device.revoke", device)
