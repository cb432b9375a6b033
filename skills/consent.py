"""Users' consent to a Brain's scripts, device by device."""

from django.contrib.auth.models import Group, User
from django.db.models import Exists, OuterRef, QuerySet

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import invalid_argument
from brains.core.schemas import Input
from brains.models import Brain
from skills import access, schemas
from skills.models import OptIn


def describe(actor: Actor, payload: Input) -> schemas.ScriptsOutput:
    opt_ins = OptIn.objects.filter(brain=actor.brain, device=OuterRef("pk"))
    devices = access.own_devices(actor).annotate(opted_in=Exists(opt_ins)).order_by("name")
    if actor.token:
        devices = devices.filter(pk=actor.token.device_id)
    return schemas.ScriptsOutput(
        allowed=access.allows_scripts(actor.brain),
        devices=list(devices),
        url=access.opt_in_url(actor),
    )


def opt_in(actor: Actor, payload: schemas.OptInInput) -> schemas.ScriptsOutput:
    device = access.access_device(actor, payload.device)
    access.require_scripts_allowed(actor.brain)
    row, is_new = OptIn.objects.get_or_create(brain=actor.brain, device=device)
    if is_new:
        audit.record(actor, "skills.opt_in", row, device=device.pk)
    return describe(actor, payload)


def opt_out(actor: Actor, payload: schemas.OptOutInput) -> schemas.ScriptsOutput:
    device_id = payload.device or (actor.token.device_id if actor.token else None)
    if device_id is None:
        raise invalid_argument("device", "Say which device opts out.")
    device = access.access_device(actor, device_id)
    for row in OptIn.objects.filter(brain=actor.brain, device=device):
        audit.record(actor, "skills.opt_out", row, device=device_id)
        row.delete()
    return describe(actor, payload)


def end_opt_ins(by: User | None, holder: User | Group, brain: Brain) -> None:
    """End the opt-ins of a user who has left the Brain, so that a return brings none back."""
    if isinstance(holder, User):
        withdraw_opt_ins(by, OptIn.objects.filter(brain=brain, device__user=holder))


def withdraw_opt_ins(by: User | None, opt_ins: QuerySet[OptIn]) -> bool:
    """Delete opt-ins with no check of rights, and return whether there were any."""
    for row in opt_ins:
        audit.record_by(by, "skills.opt_out", row, device=row.device_id)
    return opt_ins.delete()[0] > 0
