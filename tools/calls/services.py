"""Running a call on the service: in a thread of the web process, so that it takes no worker."""

import json
import logging
import threading
from contextlib import suppress
from datetime import timedelta
from math import ceil
from typing import Any
from uuid import UUID

from django.db import DatabaseError, transaction
from django.db import connection as database
from django.db.models.functions import Now
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor
from brains.core.database import advisory_lock, release_connection, wait_for, wake
from brains.core.errors import Conflict, Forbidden, Invalid, Throttled, TooLarge
from brains.core.prepared import Prepared, one
from brains.core.scopes import resolve_scope
from brains.models import Repository
from brains.services.repositories import find_repositories
from recollect_client._shared.upstream.model import NotSent, Outcome, fingerprint, text_of_result
from tools.access import access_call, find_connection, own_calls, visible_calls
from tools.calls import lifecycle, schemas
from tools.calls.checks import check, seal_of
from tools.calls.selectors import describe_call, may_approve
from tools.connections import catalogue
from tools.connections.credentials import link_to
from tools.models import Call, Connection, Runner, State, Tool

ARGUMENT_BYTES = 1024 * 1024
MOST_OPEN_CALLS = 50
_WINDOW = timedelta(minutes=1)

_CALL = Prepared(Call.objects.filter(pk=one("call", "uuid"), brain=one("brain"), user=one("user")))
_OPEN = Prepared(
    Call.objects.filter(brain=one("brain"), user=one("user"), finished_at=None).values_list("pk")
)
_RECENT = Prepared(
    Call.objects.filter(
        connection=one("connection", "uuid"), user=one("user"), created_at__gt=Now() - _WINDOW
    )
    .order_by("-created_at")
    .values_list("created_at")
)

logger = logging.getLogger(__name__)


def request_call(actor: Actor, payload: schemas.CallInput) -> schemas.CallOutput:
    scope, connection = resolve_scope(actor, payload), find_connection(actor, payload.connection)
    repositories = find_repositories(actor.brain, scope.repositories)
    repository_id = repositories.pop() if len(repositories) == 1 else None
    tool = check(actor.user, connection, payload.tool, payload.arguments, scope.environment)
    call = _add_call(actor, connection, tool, payload.arguments, scope.environment, repository_id)
    return schemas.CallOutput(id=call.pk, state=State(call.state))


def await_call(
    actor: Actor, payload: schemas.CallInput, answer: schemas.CallOutput
) -> schemas.CallOutput:
    """One that needs a person comes back at once, so that the agent can tell its user."""
    return _await(actor, answer.id, payload.wait, ends_at=State.AWAITING_APPROVAL)


def show_status(actor: Actor, payload: schemas.StatusInput) -> schemas.CallOutput:
    return _await(actor, access_call(own_calls(actor), payload.id).pk, payload.wait)


def cancel(actor: Actor, payload: schemas.CancelInput) -> schemas.CallOutput:
    call = _lock(access_call(own_calls(actor), payload.id))
    if call.state in Call.OPEN:
        audit.record(actor, "mcp.cancel", call)
    if call.state in Call.UNSENT:
        lifecycle.end(call, State.CANCELLED, "It was cancelled before it was sent.")
    elif call.state == State.RUNNING:
        call.cancel_requested = True
        call.save(update_fields=["cancel_requested"])
        if call.runner_id:
            wake(call.runner_id)
    return schemas.CallOutput(id=call.pk, state=State(call.state))


def await_cancellation(
    actor: Actor, payload: object, answer: schemas.CallOutput
) -> schemas.CallOutput:
    return _await(actor, answer.id, 3)


def decide(actor: Actor, payload: schemas.DecideCallInput) -> schemas.CallOutput:
    lifecycle.expire(Call.objects.filter(pk=payload.id))
    call = _lock(access_call(visible_calls(actor), payload.id))
    if call.state != State.AWAITING_APPROVAL:
        raise Conflict(f"This call no longer waits: it is {State(call.state).label.lower()}.")
    # Anyone may stop their own call.
    if not (may_approve(actor, call) or (call.user == actor.user and not payload.approve)):
        raise Forbidden("Approving this call needs Manage on its tool group.")
    if payload.approve and payload.seal != call.seal:
        raise Conflict("This is not the call that you were shown. Look at it again.")
    audit.record(
        actor, "mcp.approve" if payload.approve else "mcp.deny", call, own=call.user == actor.user
    )
    if not payload.approve:
        lifecycle.end(call, State.REFUSED, f"{actor.user.username} denied it.")
    else:
        call.approved_by = actor.user
        lifecycle.enqueue(call)
        if call.runner_id is None:
            transaction.on_commit(lambda: run_on_service(call))
    return schemas.CallOutput(id=call.pk, state=State(call.state))


def reconcile(actor: Actor, payload: schemas.ReconcileInput) -> schemas.ReconcileOutput:
    lifecycle.expire(own_calls(actor).filter(pk=payload.id))
    call, checking = _lock(access_call(own_calls(actor), payload.id)), None
    if call.state == State.UNKNOWN and call.late_state:
        audit.record(actor, "mcp.reconcile", call, late=True)
        lifecycle.end(call, State(call.late_state), "Its result arrived late.")
    elif call.state == State.UNKNOWN and payload.tool:
        connection = find_connection(actor, payload.connection or call.connection_name)
        tool = check(actor.user, connection, payload.tool, payload.arguments, call.environment)
        if not tool.is_read_only:
            raise Forbidden(f"{tool} was not approved as read-only, so it cannot serve as a check.")
        asked = _add_call(
            actor, connection, tool, payload.arguments, call.environment, call.repository_id
        )
        checking = schemas.CallOutput(id=asked.pk, state=State(asked.state))
    return schemas.ReconcileOutput(id=call.pk, state=State(call.state), check=checking)


def await_check(
    actor: Actor, payload: schemas.ReconcileInput, answer: schemas.ReconcileOutput
) -> schemas.ReconcileOutput:
    checked = answer.check and _await(
        actor, answer.check.id, payload.wait, ends_at=State.AWAITING_APPROVAL
    )
    if checked and checked.result:
        _settle(actor, payload, checked)
    return schemas.ReconcileOutput(**dict(_await(actor, answer.id, 0)), check=checked)


@transaction.atomic
def _settle(actor: Actor, payload: schemas.ReconcileInput, checked: schemas.CallOutput) -> None:
    """Silence proves nothing, so exactly one of the two texts must be there."""
    text = text_of_result(checked.result or {})
    # An error may quote what was looked for, as "no such file" does.
    took_effect = checked.state == State.SUCCEEDED and bool(
        payload.succeeded_if and payload.succeeded_if in text
    )
    had_none = bool(payload.failed_if and payload.failed_if in text)
    call = _lock(access_call(own_calls(actor), payload.id))
    if call.state == State.UNKNOWN and not call.late_state and took_effect != had_none:
        call.settled_by_id = checked.id
        audit.record(actor, "mcp.reconcile", call, check=checked.id)
        finding = "took effect" if took_effect else "had no effect"
        state = State.SUCCEEDED if took_effect else State.FAILED
        lifecycle.end(
            call, state, f"Its answer was lost, but {payload.tool} shows that it {finding}."
        )


def _add_call(
    actor: Actor,
    connection: Connection,
    tool: Tool,
    arguments: dict[str, Any],
    environment: str,
    repository_id: int | None,
) -> Call:
    assert actor.token is not None
    text, runner = _as_text(arguments), _runner_for(actor, connection)
    _check_rate(actor, connection)
    if tool.approval != Tool.Approval.NONE:
        state, time_allowed = State.AWAITING_APPROVAL, lifecycle.APPROVAL_TIME
    elif runner:
        state, time_allowed = State.QUEUED, lifecycle.QUEUE_TIME
    else:
        # This process claims it from the start, which saves a transaction.
        state, time_allowed = State.CLAIMED, lifecycle.LEASE
    call = actor.brain.calls.create(
        user=actor.user,
        # The lasting one, since a short-lived token may end while the call waits.
        token_id=actor.token.parent_id or actor.token.pk,
        connection=connection,
        connection_name=connection.name,
        tool=tool.name,
        arguments=text,
        repository_id=repository_id,
        environment=environment,
        seal=seal_of(connection, tool, text),
        state=state,
        runner=runner,
        due_at=timezone.now() + time_allowed,
    )
    audit.record(actor, "mcp.call", call, connection=connection.pk, tool=tool.pk)
    if state == State.CLAIMED:
        transaction.on_commit(lambda: run_on_service(call))
    elif state == State.QUEUED:
        wake(call.runner_id)
    return call


def _as_text(arguments: dict[str, Any]) -> str:
    try:
        text = json.dumps(arguments, ensure_ascii=False, allow_nan=False)
    except ValueError:
        raise Invalid("arguments: JSON has no NaN or Infinity. Give a number.") from None
    if len(text.encode()) > ARGUMENT_BYTES:
        raise TooLarge(f"The arguments exceed {ARGUMENT_BYTES >> 20} MiB. Send less at a time.")
    return text


def _runner_for(actor: Actor, connection: Connection) -> Runner | None:
    assert actor.token is not None
    if connection.runs_on == Connection.SERVICE:
        return None
    if connection.runs_on == Connection.DEVICE:
        runner = actor.brain.runners.filter(name="", device=actor.token.device_id).first()
        remedy = "runs on your own device, which has no runner. Start `recollect runner` on it"
    else:
        runner = actor.brain.runners.filter(name=connection.runs_on).first()
        remedy = f"runs on {connection.runs_on}, which was removed. Tell a manager of the Brain"
    if runner is None:
        raise Conflict(f"{connection} {remedy}.")
    return runner


def _check_rate(actor: Actor, connection: Connection) -> None:
    advisory_lock("calls", actor.brain.pk, actor.user.pk)
    if len(_OPEN.rows(brain=actor.brain.pk, user=actor.user.pk)) >= MOST_OPEN_CALLS:
        raise Throttled(
            f"You have {MOST_OPEN_CALLS} unfinished calls, which is the most.", retry_after=5
        )
    limit, recent = (
        connection.calls_per_minute,
        _RECENT.rows(connection=connection.pk, user=actor.user.pk),
    )
    if len(recent) >= limit:
        wait = (recent[limit - 1][0] + _WINDOW - timezone.now()).total_seconds()
        raise Throttled(
            f"{connection} takes {limit} calls a minute from each user.",
            retry_after=max(1, ceil(wait)),
        )


def _lock(call: Call) -> Call:
    return lifecycle.lock_call(call.pk) or call


def _await(
    actor: Actor, call_id: UUID, seconds: float, ends_at: State | None = None
) -> schemas.CallOutput:
    seen: list[Call] = []

    def has_ended() -> bool:
        call = _CALL.first(call=call_id, brain=actor.brain.pk, user=actor.user.pk)
        assert call is not None
        if call.state in Call.OPEN and call.due_at <= timezone.now():
            lifecycle.expire(Call.objects.filter(pk=call_id))
            call.refresh_from_db()
        # Also after a restart, which has lost the thread that would have run it.
        if call.state == State.QUEUED and call.runner_id is None:
            run_on_service(call)
        seen[:] = [call]
        return call.state == ends_at or call.state not in Call.OPEN

    wait_for(call_id, has_ended, seconds)
    return describe_call(actor, seen[0])


def move_calls(merged: Repository, kept: Repository) -> None:
    Call.objects.filter(repository=merged).update(repository=kept)


def run_on_service(call: Call) -> None:
    """Safe to ask for twice of a queued call, since only one thread gets the claim."""
    threading.Thread(target=_run, args=[call], name="call", daemon=True).start()


def _run(given: Call) -> None:
    try:
        call = given if given.state == State.CLAIMED else lifecycle.claim(given.pk)
        if call and (outcome := _send(call)):
            lifecycle.finish(call.pk, call.fence, outcome)
    except Exception as error:
        # Not the traceback, which may quote a result. The lease ends the call.
        logger.error("Call %s broke off with %s.", given.pk, type(error).__name__)
    finally:
        database.close()


def _send(call: Call) -> Outcome | None:
    connection = call.connection
    if connection is None:
        return Outcome("failed", message="Its connection has been removed.")
    try:
        with link_to(connection, call.user_id) as link:
            catalogue.record_tools(connection, link.tools)
            if not lifecycle.start(call.pk, call.fence, fingerprint(link.tools.get(call.tool))):
                return None
            release_connection()
            arguments, seconds = json.loads(call.arguments), connection.timeout_seconds
            return link.call(call.tool, arguments, seconds, lambda: _is_cancelled(call))
    except NotSent as error:
        catalogue.record_health(connection, str(error))
        return Outcome("failed", message=f"It was not sent. {error}")


def _is_cancelled(call: Call) -> bool:
    """Asking also renews the lease."""
    own = Call.objects.filter(pk=call.pk, fence=call.fence)
    try:
        with suppress(DatabaseError):
            lifecycle.renew(own)
            return own.filter(cancel_requested=True).exists()
        return False
    finally:
        release_connection()
