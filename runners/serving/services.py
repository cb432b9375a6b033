"""List and remove a Brain's runners."""

from django.utils import timezone

from brains import audit
from brains.core.actors import Actor, Right
from brains.core.errors import NotFound
from brains.core.schemas import Input
from brains.models import Token
from brains.schemas import RevokeTokenInput
from brains.services.tokens import revoke_token
from runners.serving import schemas
from tools.access import visible_runners
from tools.calls import lifecycle
from tools.models import Call, Runner, State


def list_runners(actor: Actor, payload: Input) -> schemas.RunnersOutput:
    runners = visible_runners(actor).order_by("-seen_at")
    return schemas.RunnersOutput(items=[_describe(runner) for runner in runners])


def remove_runner(actor: Actor, payload: schemas.RemoveInput) -> schemas.RunnerOutput:
    runner = visible_runners(actor).filter(pk=payload.id).first()
    if runner is None:
        raise NotFound("There is no such runner in this Brain. runner.list shows their ids.")
    if runner.device.user != actor.user:
        actor.require(Right.MANAGE)
    if runner.token and runner.token.kind == Token.Kind.RUNNER:
        revoke_token(actor, RevokeTokenInput(id=runner.token.pk))
    described = _describe(runner)
    ids = list(runner.calls.filter(finished_at=None).values_list("pk", flat=True))
    audit.record(actor, "runner.remove", runner)
    runner.delete()
    calls = Call.objects.filter(pk__in=ids)
    lifecycle.refuse_disallowed_calls(calls)
    calls.filter(state=State.RUNNING).update(due_at=timezone.now())
    lifecycle.expire(calls)
    return described


def _describe(runner: Runner) -> schemas.RunnerOutput:
    return schemas.RunnerOutput(
        id=runner.pk,
        name=runner.name or None,
        device=runner.device.name,
        operator=runner.device.user.username,
        version=runner.version,
        online=runner.is_online,
        seen_at=runner.seen_at,
    )
