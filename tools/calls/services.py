"""Request, wait for, cancel, approve and reconcile calls."""

import json
import time
from concurrent.futures import wait
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock, release_connection, wait_for, wake
from brains.core.errors import Forbidden, StateConflict, Throttled, TooLarge, invalid_argument
from brains.core.rows import insert_rows
from brains.core.scopes import resolve_scope
from brains.core.throttling import throttle_rows
from brains.models import Repository
from brains.services.repositories import find_repositories
from recollect_client._shared.upstream.model import text_of_result
from tools.access import access_call, no_such_connection, own_calls, visible_calls
from tools.calls import lifecycle, queries, schemas
from tools.calls.running import belongs_here, run_on_service, running_here
from tools.calls.selectors import describe_call, may_approve
from tools.connections import accounts
from tools.models import Auth, Call, Connection, Runner, State, Tool

ARGUMENT_BYTES = 1024 * 1024
MOST_OPEN_CALLS = 50
_BRIEF_SECONDS = 0.5

# The key of the MCP request that is being served, by which its host may cancel the call.
waiting_request: ContextVar[str] = ContextVar("waiting_request", default="")


def request_call(actor: Actor, payload: schemas.CallInput) -> schemas.CallOutput:
    return _request(actor, payload, must_only_read=False)


def request_read(actor: Actor, payload: schemas.CallInput) -> schemas.CallOutput:
    return _request(actor, payload, must_only_read=True)


def _request(
    actor: Actor, payload: schemas.CallInput, *, must_only_read: bool
) -> schemas.CallOutput:
    scope = resolve_scope(actor, payload)
    call = Call(
        connection_name=payload.connection, tool=payload.tool, environment=scope.environment
    )
    if scope.repositories:
        repositories = find_repositories(actor.brain, scope.repositories)
        call.repository_id = repositories.pop() if len(repositories) == 1 else None
    connection, tool = _check_new(actor, call, payload.arguments)
    if must_only_read and not tool.is_read_only:
        message = f"{tool} was not approved as read-only. Run it with mcp.call."
        raise Forbidden(message, audited_on=connection)
    _add_call(actor, call, connection, tool, payload.arguments)
    return schemas.CallOutput(id=call.pk, state=call.state)


def await_call(
    actor: Actor, payload: schemas.CallInput, answer: schemas.CallOutput
) -> schemas.CallOutput:
    """Wait for the result. If a person must approve, return at once so that the agent says so."""
    deadline = time.monotonic() + payload.wait
    if call := _await_briefly(actor, answer, min(payload.wait, _BRIEF_SECONDS)):
        return describe_call(actor, call)
    left = deadline - time.monotonic()
    described = _wait_for_call(actor, answer.id, left, ends_at=State.AWAITING_APPROVAL)
    if described.state in Call.OPEN and (key := waiting_request.get()):
        Call.objects.filter(pk=answer.id, awaited_by=key).update(awaited_by="")
    return described


def _await_briefly(actor: Actor, answer: schemas.CallOutput, seconds: float) -> Call | None:
    """Return the call if it finishes at once, as most do, with the fewest queries."""
    if running := running_here.get(answer.id):
        release_connection()
        call = running.result() if wait([running], seconds).done else None
        return call if call and call.finished_at else None
    if answer.state != State.QUEUED:
        return None
    finished = own_calls(actor).filter(pk=answer.id, finished_at__isnull=False)
    return wait_for(answer.id, finished.first, seconds)


def find_awaited_call(actor: Actor, key: str) -> UUID | None:
    """Return the id of the call that an MCP request waits for, unless several fit its key."""
    awaited = own_calls(actor).filter(finished_at=None, awaited_by=key)
    ids = list(awaited.values_list("pk", flat=True))
    return ids[0] if len(ids) == 1 else None


def show_status(actor: Actor, payload: schemas.StatusInput) -> schemas.CallOutput:
    return _wait_for_call(actor, payload.id, payload.wait)


def cancel(actor: Actor, payload: schemas.CancelInput) -> schemas.CallOutput:
    call = _lock(own_calls(actor), payload.id)
    if call.state in Call.OPEN:
        audit.record(actor, "mcp.cancel", call)
    if call.state in Call.UNSENT:
        lifecycle.end(call, State.CANCELLED, "It was cancelled before it was sent.")
    elif call.state == State.RUNNING:
        call.cancel_requested = True
        call.save(update_fields=["cancel_requested"])
        if call.runner_id:
            wake(call.runner_id)
    return schemas.CallOutput(id=call.pk, state=call.state)


def await_cancellation(
    actor: Actor, payload: object, answer: schemas.CallOutput
) -> schemas.CallOutput:
    return _wait_for_call(actor, answer.id, 3)


def decide(actor: Actor, payload: schemas.DecideCallInput) -> schemas.CallOutput:
    lifecycle.bring_up_to_date(access_call(visible_calls(actor), payload.id))
    call = _lock(visible_calls(actor), payload.id)
    if call.state != State.AWAITING_APPROVAL:
        raise StateConflict(f"This call no longer waits: it is {State(call.state).label.lower()}.")
    is_own = call.user == actor.user
    # Anyone may deny their own call.
    if not (may_approve(actor, call) or (is_own and not payload.approve)):
        raise Forbidden("Approving this call needs Manage on its tool group.")
    if payload.approve and payload.seal != call.seal:
        raise StateConflict("This is not the call that you were shown. Look at it again.")
    audit.record(actor, "mcp.approve" if payload.approve else "mcp.deny", call, own=is_own)
    if not payload.approve:
        lifecycle.end(call, State.REFUSED, f"{actor.user.username} denied it.")
    else:
        call.approved_by = actor.user
        lifecycle.enqueue(call)
        if call.runner_id is None:
            transaction.on_commit(lambda: run_on_service(call))
    return schemas.CallOutput(id=call.pk, state=call.state)


def reconcile(actor: Actor, payload: schemas.ReconcileInput) -> schemas.ReconcileOutput:
    """Settle an unknown call from its late result, or start a read-only call to check on it."""
    lifecycle.expire(own_calls(actor).filter(pk=payload.id))
    call, checking = _lock(own_calls(actor), payload.id), None
    if call.state == State.UNKNOWN and call.late_state:
        audit.record(actor, "mcp.reconcile", call, late=True)
        lifecycle.end(call, State(call.late_state), "Its result arrived late.")
    elif call.state == State.UNKNOWN and payload.tool:
        asked = Call(
            connection_name=payload.connection or call.connection_name,
            tool=payload.tool,
            environment=call.environment,
            repository_id=call.repository_id,
        )
        connection, tool = _check_new(actor, asked, payload.arguments)
        if not tool.is_read_only:
            raise Forbidden(f"{tool} was not approved as read-only, so it cannot serve as a check.")
        _add_call(actor, asked, connection, tool, payload.arguments)
        checking = schemas.CallOutput(id=asked.pk, state=asked.state)
    return schemas.ReconcileOutput(id=call.pk, state=call.state, check=checking)


def await_check(
    actor: Actor, payload: schemas.ReconcileInput, answer: schemas.ReconcileOutput
) -> schemas.ReconcileOutput:
    """Wait for the read-only call that `reconcile` started, and settle by its result."""
    checked = answer.check and _wait_for_call(
        actor, answer.check.id, payload.wait, ends_at=State.AWAITING_APPROVAL
    )
    if checked and checked.result:
        _settle(actor, payload, checked)
    return schemas.ReconcileOutput(**dict(_wait_for_call(actor, answer.id, 0)), check=checked)


def move_calls(merged: Repository, kept: Repository) -> None:
    Call.objects.filter(repository=merged).update(repository=kept)


@transaction.atomic
def _settle(actor: Actor, payload: schemas.ReconcileInput, checked: schemas.CallOutput) -> None:
    """Decide an unknown call from the check's result, if it holds exactly one of the texts."""
    text = text_of_result(checked.result or {})
    # An error may quote what was looked for, as "no such file" does.
    is_found = bool(payload.succeeded_if and payload.succeeded_if in text)
    took_effect = is_found and checked.state == State.SUCCEEDED
    had_none = bool(payload.failed_if and payload.failed_if in text)
    call = _lock(own_calls(actor), payload.id)
    if call.state == State.UNKNOWN and not call.late_state and took_effect != had_none:
        call.settled_by_id = checked.id
        audit.record(actor, "mcp.reconcile", call, check=checked.id)
        finding = "took effect" if took_effect else "had no effect"
        state = State.SUCCEEDED if took_effect else State.FAILED
        message = f"Its answer was lost, but {payload.tool} shows that it {finding}."
        lifecycle.end(call, state, message)


def _check_new(actor: Actor, call: Call, arguments: dict[str, Any]) -> tuple[Connection, Tool]:
    """Make an unsaved call the actor's, and return its connection and tool if they may make it."""
    assert actor.token is not None
    call.brain, call.user = actor.brain, actor.user
    # The lasting one, since a short-lived token may end while the call waits.
    call.token_id = actor.token.parent_id or actor.token.pk
    standing = queries.find_standing(call)
    if standing is None:
        raise no_such_connection(call.connection_name)
    return standing.connection, lifecycle.check_call(call, standing, arguments)


def _add_call(
    actor: Actor, call: Call, connection: Connection, tool: Tool, arguments: dict[str, Any]
) -> None:
    """Save a call that has passed its check, and set it on its way."""
    call.connection, call.arguments = connection, _serialise(arguments)
    call.seal = lifecycle.sign_call(connection, tool, call.arguments)
    call.runner = _runner_for(actor, connection)
    call.runner_name, call.awaited_by = str(call.runner or ""), waiting_request.get()
    advisory_lock(Lock.CALLS, actor.brain.pk, actor.user.pk)
    earlier = queries.find_earlier_calls(connection, actor.user.pk)
    _check_rate(actor, connection, earlier)
    call.session_holder = None if call.runner else earlier.session_holder
    if tool.approval != Tool.Approval.NONE:
        state, time_allowed = State.AWAITING_APPROVAL, lifecycle.APPROVAL_TIME
    elif call.runner or not belongs_here(call):
        state, time_allowed = State.QUEUED, lifecycle.QUEUE_TIME
    else:
        # This process claims it from the start, which saves a transaction.
        state, time_allowed = State.CLAIMED, lifecycle.LEASE
    call.state, call.due_at = state, timezone.now() + time_allowed
    insert_rows(Call, [call])
    audit.record(actor, "mcp.call", call, connection=connection.pk, tool=tool.pk)
    if state == State.AWAITING_APPROVAL:
        if connection.auth != Auth.CREDENTIAL:
            _fail_without_account(call, connection)
    elif call.runner:
        wake(call.runner_id)
    else:
        transaction.on_commit(lambda: run_on_service(call))


def _fail_without_account(call: Call, connection: Connection) -> None:
    """End a call that lacks an account, so that nobody is asked to approve it in vain."""
    try:
        accounts.require_account(connection, call.user_id)
    except accounts.NeedsAccount as error:
        lifecycle.end(call, State.FAILED, f"It did not run. {error}")


def _serialise(arguments: dict[str, Any]) -> str:
    try:
        text = json.dumps(arguments, ensure_ascii=False, allow_nan=False)
    except ValueError:
        raise invalid_argument("arguments", "JSON has no NaN or Infinity. Give a number.") from None
    if len(text.encode()) > ARGUMENT_BYTES:
        raise TooLarge(f"The arguments exceed {ARGUMENT_BYTES >> 20} MiB. Send less at a time.")
    return text


def _runner_for(actor: Actor, connection: Connection) -> Runner | None:
    assert actor.token is not None
    if connection.runs_on == Connection.SERVICE:
        return None
    runners = actor.brain.runners.select_related("device")
    if connection.runs_on == Connection.DEVICE:
        runner = runners.filter(name="", device=actor.token.device_id).first()
        remedy = (
            "runs on the caller's device, and this token's device has no runner. Start "
            "`recollect runner` there, and call with a token that `recollect connect` or "
            "`recollect login` got on the same machine"
        )
    else:
        runner = runners.filter(name=connection.runs_on).first()
        remedy = f"runs on {connection.runs_on}, which was removed. Tell a manager of the Brain"
    if runner is None:
        raise StateConflict(f"{connection} {remedy}.")
    return runner


def _check_rate(actor: Actor, connection: Connection, earlier: queries.EarlierCalls) -> None:
    if earlier.unfinished >= MOST_OPEN_CALLS:
        message = f"You have {MOST_OPEN_CALLS} unfinished calls, which is the most."
        raise Throttled(message, retry_after=5)
    if earlier.in_last_minute >= (limit := connection.calls_per_minute):
        message = f"{connection} takes {limit} calls a minute from each user."
        throttle_rows(connection.calls.filter(user=actor.user), "created_at", limit, message)


def _lock(calls: QuerySet[Call], call_id: UUID) -> Call:
    call = access_call(calls, call_id)
    return queries.lock_call(call_id) or call


def _wait_for_call(
    actor: Actor, call_id: UUID, seconds: float, ends_at: State | None = None
) -> schemas.CallOutput:
    """Describe the call once it has finished, has reached `ends_at`, or the time is up."""
    call: Call

    def has_ended() -> bool:
        nonlocal call
        call = access_call(own_calls(actor), call_id)
        lifecycle.bring_up_to_date(call)
        # Also after a restart, which has lost the thread that would have run it.
        if call.state == State.QUEUED and call.runner_id is None:
            run_on_service(call)
        return call.state == ends_at or call.state not in Call.OPEN

    wait_for(call_id, has_ended, seconds)
    return describe_call(actor, call)
