"""List and remove runners, and answer their processes, from hello to goodbye."""

import json
from datetime import timedelta
from uuid import UUID, uuid4

from django.db.models import Q, QuerySet
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor, Right
from brains.core.database import Lock, advisory_lock, wait_for, wake
from brains.core.errors import Forbidden, NotFound, StateConflict, TooLarge, invalid_argument
from brains.core.schemas import Input, Output
from brains.models import Role, Token
from brains.schemas import RevokeTokenInput
from brains.services.tokens import revoke_token
from recollect_client._shared.upstream.model import RESULT_BYTES, Outcome, is_small_enough
from runners.serving import schemas
from tools.access import groups_with, visible_runners
from tools.calls import lifecycle
from tools.connections import catalogue
from tools.models import Call, Connection, Runner, State, ToolRight

_SEEN_PRECISION = timedelta(seconds=5)


def list_runners(actor: Actor, payload: Input) -> schemas.RunnersOutput:
    return schemas.RunnersOutput(items=list(visible_runners(actor).order_by("-seen_at")))


def remove_runner(actor: Actor, payload: schemas.RemoveInput) -> schemas.RunnerOutput:
    runner = visible_runners(actor).filter(pk=payload.id).first()
    if runner is None:
        raise NotFound("There is no such runner in this Brain. runner.list shows their ids.")
    if runner.device.user != actor.user:
        actor.require(Right.MANAGE)
    if runner.token and runner.token.kind == Token.Kind.RUNNER:
        revoke_token(actor, RevokeTokenInput(id=runner.token.pk))
    described = schemas.RunnerOutput.model_validate(runner)
    ids = list(runner.calls.filter(finished_at=None).values_list("pk", flat=True))
    audit.record(actor, "runner.remove", runner)
    runner.delete()
    calls = Call.objects.filter(pk__in=ids)
    lifecycle.refuse_disallowed_calls(calls)
    calls.filter(state=State.RUNNING).update(due_at=timezone.now())
    lifecycle.expire(calls)
    return described


def say_hello(actor: Actor, payload: schemas.HelloInput) -> Output:
    """Register a runner's process. It replaces any earlier one, whose leases end."""
    assert actor.token is not None
    name, device = payload.name or "", actor.token.device
    if name in (Connection.SERVICE, Connection.DEVICE):
        raise invalid_argument("name", f"'{name}' has a meaning of its own. Choose another.")
    _require_operator(actor, name)
    advisory_lock(Lock.RUNNERS, actor.brain.pk)
    known = actor.brain.runners.filter(Q(name=name) if name else Q(name="", device=device)).first()
    if known and known.device.user_id != actor.user.pk:
        raise StateConflict(
            f"{known.device.user} runs a runner called {name}. Choose another name."
        )
    if name and not known:
        _withhold_inherited_tools(actor, name)
    runner = known or Runner(brain=actor.brain, name=name, instance=payload.instance)
    if runner.instance != payload.instance:
        runner.calls.filter(state__in=[State.CLAIMED, State.RUNNING]).update(due_at=timezone.now())
        lifecycle.expire(runner.calls.all())
    runner.device, runner.token, runner.instance = device, actor.token, payload.instance
    runner.version, runner.seen_at = payload.version, timezone.now()
    runner.save()
    _discoverable_by(actor, runner).exclude(problem="").update(wants_discovery=True)
    audit.record(actor, "runner.hello", runner, named=bool(name))
    wake(runner.pk)
    return Output()


def say_goodbye(actor: Actor, payload: schemas.RunnerInput) -> Output:
    """Take a runner offline at once, and queue again the calls that it has not started."""
    advisory_lock(Lock.RUNNERS, actor.brain.pk)
    runner = _own_runner(actor, payload.instance)
    # Its last poll may still be waiting, and claims nothing for another instance.
    runner.instance, runner.seen_at = uuid4(), timezone.now() - Runner.ONLINE_FOR
    runner.save(update_fields=["instance", "seen_at"])
    runner.calls.filter(state=State.CLAIMED).update(due_at=timezone.now())
    lifecycle.expire(runner.calls.all())
    return Output()


def list_targets(actor: Actor, payload: Input) -> schemas.TargetsOutput:
    """List the servers that the user's runners could be asked to start."""
    own = actor.brain.runners.filter(device__user=actor.user).values("name")
    groups = groups_with(actor, ToolRight.USE) | groups_with(actor, ToolRight.MANAGE)
    meant = Q(runs_on__in=own) | Q(runs_on=Connection.DEVICE, group__in=groups)
    return schemas.TargetsOutput(items=list(actor.brain.connections.filter(meant)))


def renew_leases(actor: Actor, payload: schemas.WorkInput) -> schemas.WorkOutput:
    runner = _own_runner(actor, payload.instance)
    if runner.seen_at < timezone.now() - _SEEN_PRECISION:
        Runner.objects.filter(pk=runner.pk, instance=runner.instance).update(seen_at=timezone.now())
    if payload.holding:
        renewed_lately = timezone.now() + lifecycle.LEASE - _SEEN_PRECISION
        lifecycle.renew(runner.calls.filter(pk__in=payload.holding, due_at__lt=renewed_lately))
    return schemas.WorkOutput(calls=[], discover=[], cancel=[])


def await_work(
    actor: Actor, payload: schemas.WorkInput, nothing: schemas.WorkOutput
) -> schemas.WorkOutput:
    """Wait until there are calls to run or to cancel, or servers whose tools are to be listed."""
    runner = _own_runner(actor, payload.instance)
    return wait_for(runner.pk, lambda: _claim_work(actor, runner, payload), payload.wait) or nothing


def start_call(actor: Actor, payload: schemas.StartCallInput) -> schemas.StartCallOutput:
    """Check a claimed call for the last time, and only then give the runner its arguments."""
    _require_assigned(_own_runner(actor, payload.instance).calls.all(), payload.id)
    call = lifecycle.start(payload.id, payload.fence, payload.digest)
    if not (call and call.connection):
        return schemas.StartCallOutput(go=False)
    arguments, seconds = json.loads(call.arguments), call.connection.timeout_seconds
    return schemas.StartCallOutput(go=True, arguments=arguments, timeout_seconds=seconds)


def note_progress(actor: Actor, payload: schemas.ProgressInput) -> Output:
    held = _own_runner(actor, payload.instance).calls.filter(pk=payload.id, fence=payload.fence)
    lifecycle.record_progress(held, payload.model_dump(include={"progress", "total", "message"}))
    return Output()


def finish_call(actor: Actor, payload: schemas.FinishCallInput) -> schemas.FinishCallOutput:
    # Any token of its operator's will do, so that a result outlasts pairing again.
    _require_assigned(actor.brain.calls.filter(runner__device__user=actor.user), payload.id)
    try:
        json.dumps(payload.result, allow_nan=False)
    except ValueError:
        raise invalid_argument("result", "JSON has no NaN or Infinity.") from None
    if not is_small_enough(payload.result or {}):
        raise TooLarge(f"The result exceeds {RESULT_BYTES >> 20} MiB. Cut it first.")
    outcome = Outcome(payload.state, payload.result, payload.message, payload.truncated)
    call = lifecycle.finish(payload.id, payload.fence, outcome)
    return schemas.FinishCallOutput(state=call.state if call else None)


def report_listing(actor: Actor, payload: schemas.ListingInput) -> Output:
    described = _discoverable_by(actor, _own_runner(actor, payload.instance))
    if connection := described.filter(name=payload.connection, version=payload.version).first():
        if payload.problem:
            catalogue.record_health(connection, payload.problem)
        else:
            catalogue.record_tools(connection, {tool["name"]: tool for tool in payload.tools})
        wake(connection.pk)
    return Output()


def _claim_work(
    actor: Actor, runner: Runner, payload: schemas.WorkInput
) -> schemas.WorkOutput | None:
    # Its process may have died, and another have taken over, while this request waited.
    still_ours = runner.calls.filter(
        runner__instance=runner.instance, runner__token__revoked_at=None
    )
    calls = list(still_ours.filter(finished_at=None).defer("arguments").order_by("created_at"))
    if any(call.due_at <= timezone.now() for call in calls):
        lifecycle.expire(runner.calls.all())
    queued = [call.pk for call in calls if call.state == State.QUEUED][: payload.room]
    claimed = [call for call in map(lifecycle.claim, queued) if call and call.connection]
    wanted = _discoverable_by(actor, runner).filter(wants_discovery=True)
    discover = list(wanted.exclude(name__in=payload.discovering))
    cancel = [c.pk for c in calls if c.cancel_requested and c.pk not in payload.cancelled]
    if claimed or discover or cancel:
        return schemas.WorkOutput(calls=claimed, discover=discover, cancel=cancel)
    return None


def _withhold_inherited_tools(actor: Actor, name: str) -> None:
    """Withhold the tools of connections that come with a removed runner's name.

    Taking the name moves them to a new machine, which only someone with Manage may approve.
    """
    inherited = actor.brain.connections.filter(runs_on=name)
    for connection in inherited.exclude(group__in=groups_with(actor, ToolRight.MANAGE)):
        count = catalogue.withdraw_approval(connection.tools.all())
        audit.record(actor, "connection.withhold", connection, tools=count)


def _own_runner(actor: Actor, instance: UUID) -> Runner:
    runner = actor.brain.runners.filter(token=actor.token, instance=instance).first()
    if runner is None:
        raise StateConflict("Another process has taken this runner over, or it has been removed.")
    _require_operator(actor, runner.name)
    return runner


def _require_assigned(calls: QuerySet[Call], call_id: UUID) -> None:
    if not calls.filter(pk=call_id).exists():
        raise NotFound("No runner of yours has been given this call.")


def _require_operator(actor: Actor, name: str) -> None:
    if name and actor.role != Role.MANAGER:
        raise Forbidden("A named runner serves the whole team, so a manager must pair it.")


def _discoverable_by(actor: Actor, runner: Runner) -> QuerySet[Connection]:
    """Return the connections whose tools this runner may list.

    A device needs Manage, or any member could have a tool withheld from all by listing it changed.
    """
    if runner.name:
        return actor.brain.connections.filter(runs_on=runner.name)
    managed = groups_with(actor, ToolRight.MANAGE)
    return actor.brain.connections.filter(runs_on=Connection.DEVICE, group__in=managed)
