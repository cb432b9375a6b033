"""Cutting a device off from every Brain, for a lost machine or a user who leaves."""

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from brains import audit
from brains.access import actor_for_user
from brains.errors import Forbidden
from brains.models import Device
from brains.operation import invoke
from brains.operations import REVOKE_TOKEN
from runners.serving.operations import REMOVE
from tools.calls.lifecycle import refuse_what_may_not_run
from tools.models import Call


@transaction.atomic
def revoke_device(administrator: User, device: Device) -> None:
    """The device's row stays, since claims and sources name it.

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
    refuse_what_may_not_run(Call.objects.filter(user=device.user_id))
    audit.record_in_admin(administrator, "device.revoke", device)
