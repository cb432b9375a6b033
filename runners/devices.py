"""A Brain's tokens, seen as the machines that hold them."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db import transaction

from brains.actors import Actor
from brains.errors import NotFound
from brains.operation import invoke
from brains.operations import LIST_TOKENS, REVOKE_TOKEN
from brains.schemas import TokenOutput


@dataclass(frozen=True)
class DeviceSummary:
    id: UUID
    name: str
    user: str
    live_tokens: list[TokenOutput]
    last_used_at: datetime | None


def list_devices(actor: Actor) -> list[DeviceSummary]:
    held: dict[UUID, list[TokenOutput]] = {}
    for token in invoke(LIST_TOKENS, actor, {}).items:
        held.setdefault(token.device_id, []).append(token)
    devices = [_summarise(tokens) for tokens in held.values()]
    return sorted(devices, key=lambda device: (not device.live_tokens, device.user, device.name))


@transaction.atomic
def disconnect_device(actor: Actor, device_id: UUID) -> DeviceSummary:
    device = next((device for device in list_devices(actor) if device.id == device_id), None)
    if device is None:
        raise NotFound("There is no such device in this Brain.")
    for token in device.live_tokens:
        invoke(REVOKE_TOKEN, actor, {"id": token.id})
    return device


def _summarise(tokens: list[TokenOutput]) -> DeviceSummary:
    return DeviceSummary(
        id=tokens[0].device_id,
        name=tokens[0].device,
        user=tokens[0].user,
        live_tokens=[token for token in tokens if not token.revoked_at],
        last_used_at=max((t.last_used_at for t in tokens if t.last_used_at), default=None),
    )
