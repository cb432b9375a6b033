"""Check a call and move it through its states, alike for the service and for runners.

    awaiting_approval → queued ⇄ claimed → running → succeeded, tool_error or unknown

It is checked when it is requested, and again just before it is sent. Nothing is sent before
`running` is committed. A claim is a lease, and `fence` is its fencing token. A call whose lease
ends before `running` is queued again. After that it becomes `unknown`, and is never sent again.
Only a call that its server turned away unread goes back from `running` to `claimed`.
"""

import json
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from brains import audit
from brains.core.database import wake
from brains.core.errors import DomainError, Forbidden, NotFound
from brains.core.rows import update_row
from memory.models import Origin, Passage, Source
from memory.sources.capture import TEXT_CHARACTERS
from memory.sources.services import store_passages
from recollect_client._shared.redaction.scrubbing import redact, scrub_and_clip
from recollect_client._shared.upstream.model import Json, Outcome, text_of_result
from tools.access import has_right, missing_right_message
from tools.calls.arguments import check_arguments
from tools.calls.queries import Standing, find_standing, lock_call
from tools.models import Call, Connection, State, Tool, ToolRight
from tools.rules.checking import find_violation

_WITHHELD = {
    Tool.Status.NEW: "has not been approved. Ask someone with Manage on its group",
    Tool.Status.CHANGED: "has changed, and is withheld until someone with Manage approves that",
    Tool.Status.WITHHELD: "is withheld. Ask someone with Manage on its group",
    Tool.Status.GONE: "is no longer offered by its server. mcp.discover shows those that are",
}
LEASE = timedelta(seconds=30)
QUEUE_TIME = timedelta(minutes=10)
APPROVAL_TIME = timedelta(hours=1)
_MOST_CLAIMS = 5


def check_call(call: Call, standing: Standing, arguments: dict[str, Any]) -> Tool:
    """Return the call's tool if its user may call that with these arguments, or else raise."""
    connection, tool = standing.connection, standing.tool
    group = connection.group
    if not standing.has_use:
        raise Forbidden(missing_right_message(ToolRight.USE, group), audited_on=connection)
    if group.environment not in ("", call.environment):
        raise Forbidden(
            f"The tools of {group} run only in the environment {group.environment}. Name it as "
            "`environment`, or in the task's scope.",
            audited_on=connection,
        )
    if tool is None:
        raise NotFound(f"{connection} has no tool '{call.tool}'. mcp.discover shows its tools.")
    if tool.status != Tool.Status.APPROVED:
        raise Forbidden(f"The tool {tool} {_WITHHELD[tool.status]}.", audited_on=connection)
    if violation := find_violation(standing.rules, tool, arguments):
        raise Forbidden(violation, audited_on=connection)
    check_arguments(tool, arguments)
    return tool


def reason_to_refuse(call: Call, *, listed_digest: str | None = None) -> str:
    """Return why a call that was accepted may no longer run, or "" if it still may."""
    standing = find_standing(call)
    if standing is None or standing.connection.pk != call.connection_id:
        return "Its connection has been removed."
    if not (standing.has_token and standing.has_role):
        return "Its caller's token or role has been revoked."
    if call.runner_id is None and standing.connection.runs_on != Connection.SERVICE:
        return "Its runner has been removed."
    try:
        tool = check_call(call, standing, json.loads(call.arguments))
    except DomainError as error:
        return error.message
    if sign_call(standing.connection, tool, call.arguments) != call.seal:
        return "The connection or the tool has changed since it was requested. Call it again."
    if listed_digest not in (None, tool.approved_digest):
        return "The server there does not offer this tool as it was approved. Check its version."
    return ""


def sign_call(connection: Connection, tool: Tool, arguments: str) -> str:
    """Return a call's `seal`: a digest of everything that it, and any approval, is bound to."""
    bound = [str(connection.pk), connection.version, tool.digest, tool.approval, arguments]
    # Keyed, since arguments can be guessed.
    return salted_hmac("recollect.call", json.dumps(bound), algorithm="sha256").hexdigest()


@transaction.atomic
def claim(call_id: UUID) -> Call | None:
    """Take the lease on a queued call. Return None if it is no longer queued."""
    call = lock_call(call_id)
    if call is None or call.state != State.QUEUED or _expire_if_due(call):
        return None
    call.fence += 1
    _move(call, State.CLAIMED, LEASE, "fence")
    return call


@transaction.atomic
def start(call_id: UUID, fence: int, digest: str, holder: UUID | None = None) -> Call | None:
    """Check a claimed call once more, and mark it running. Return None if it must not be sent.

    `digest` is that of the tool as its server has just listed it. `holder` is the web process
    that sends it, if the server may keep state in its session.
    """
    call = lock_call(call_id)
    if call is None or call.fence != fence:
        return None
    # A runner that did not hear the first answer asks again, and has sent nothing yet.
    if call.state == State.RUNNING:
        return call
    if call.state != State.CLAIMED:
        return None
    if reason := reason_to_refuse(call, listed_digest=digest):
        end(call, State.REFUSED, reason)
        return None
    call.started_at, call.session_holder = timezone.now(), holder
    _move(call, State.RUNNING, LEASE, "started_at", "session_holder")
    return call


@transaction.atomic
def take_back(call_id: UUID, fence: int) -> None:
    """Make a running call claimed again, because it is certain that its tool did not run."""
    call = lock_call(call_id)
    if call is None or call.fence != fence or call.state != State.RUNNING:
        return
    call.started_at = None
    _move(call, State.CLAIMED, LEASE, "started_at")
    if call.cancel_requested:
        end(call, State.CANCELLED, "It was cancelled before it ran.")


@transaction.atomic
def finish(call_id: UUID, fence: int, outcome: Outcome) -> Call | None:
    """Record a call's outcome. Ignore a repeated or outdated one, and keep a late one aside."""
    call = lock_call(call_id)
    if call is None or call.fence != fence:
        return None
    is_late = call.state == State.UNKNOWN and outcome.result is not None and not call.late_state
    if is_late or call.state == State.RUNNING:
        call.result = json.dumps(outcome.result, ensure_ascii=False) if outcome.result else ""
        call.truncated = outcome.truncated
    if is_late:
        call.late_state = outcome.state
        call.save(update_fields=["result", "truncated", "late_state"])
        wake(call.pk)
    elif call.state == State.RUNNING and outcome.state == "unknown" and _is_cancelled_read(call):
        end(call, State.CANCELLED, "It was cancelled while it ran.")
    elif call.state == State.RUNNING or (call.state == State.CLAIMED and outcome.state == "failed"):
        end(call, State(outcome.state), outcome.message)
    return call


def _is_cancelled_read(call: Call) -> bool:
    """Say whether the call was cancelled, and its tool is one that cannot have taken effect."""
    if not (call.cancel_requested and call.connection):
        return False
    tool = call.connection.tools.filter(name=call.tool).first()
    is_as_called = tool and sign_call(call.connection, tool, call.arguments) == call.seal
    return bool(tool and is_as_called and tool.is_read_only)


def record_progress(calls: QuerySet[Call], progress: Json) -> None:
    calls.filter(state=State.RUNNING).update(progress=progress)


def renew(calls: QuerySet[Call]) -> None:
    calls.filter(state__in=[State.CLAIMED, State.RUNNING]).update(due_at=timezone.now() + LEASE)


def enqueue(call: Call) -> None:
    _move(call, State.QUEUED, QUEUE_TIME, "approved_by")
    if call.runner_id:
        wake(call.runner_id)


def end(call: Call, state: State, message: str = "") -> None:
    """Put a call in a final state, and wake whoever waits for it."""
    call.state, call.message, call.progress = state, message, None
    call.finished_at = call.finished_at or timezone.now()
    # Secrets in the arguments were needed only until the call was sent.
    call.arguments = redact(call.arguments)
    call.source = _keep_as_evidence(call)
    set_by_callers = ["result", "truncated", "settled_by"]
    fields = ["state", "message", "progress", "finished_at", "arguments", "source", *set_by_callers]
    update_row(call, *fields)
    audit.record_by_server(call.brain_id, f"mcp.{state}", call, user=call.user_id)
    wake(call.pk)


def refuse_disallowed_calls(calls: QuerySet[Call]) -> None:
    """Refuse the unsent calls that are no longer allowed, without waiting for their last check."""
    for call_id in calls.filter(state__in=Call.UNSENT).order_by("pk").values_list("pk", flat=True):
        call = lock_call(call_id)
        if call and call.state in Call.UNSENT and (reason := reason_to_refuse(call)):
            end(call, State.REFUSED, reason)


def bring_up_to_date(call: Call) -> None:
    """Apply to a call what happens with time alone: its deadline, and the expiry of a grant."""
    own = Call.objects.filter(pk=call.pk)
    if call.state in Call.OPEN and call.due_at <= timezone.now():
        expire(own)
    elif call.state in Call.WAITING and not _still_has_use(call):
        with transaction.atomic():
            refuse_disallowed_calls(own)
    else:
        return
    call.refresh_from_db()


def _still_has_use(call: Call) -> bool:
    return bool(call.connection and has_right(call.user, ToolRight.USE, call.connection.group_id))


def expire(calls: QuerySet[Call]) -> None:
    """Requeue or end the calls whose time is up."""
    lapsed = calls.filter(finished_at=None, due_at__lte=timezone.now())
    for call_id in lapsed.order_by("pk").values_list("pk", flat=True):
        with transaction.atomic():
            if call := lock_call(call_id):
                _expire_if_due(call)


def _expire_if_due(call: Call) -> bool:
    """Requeue or end the call if its time is up, and return whether it was."""
    if call.state not in Call.OPEN or call.due_at > timezone.now():
        return False
    if call.state == State.RUNNING:
        end(call, State.UNKNOWN, "What ran it has stopped answering.")
    elif call.state == State.AWAITING_APPROVAL:
        end(call, State.REFUSED, "Nobody approved it within an hour.")
    elif call.state == State.CLAIMED and call.fence < _MOST_CLAIMS:
        enqueue(call)
    else:
        end(call, State.FAILED, "It was never sent: nothing took it up in time. Is its runner on?")
    return True


def _move(call: Call, state: State, time_allowed: timedelta, *changed: str) -> None:
    call.state, call.due_at = state, timezone.now() + time_allowed
    update_row(call, "state", "due_at", *changed)


def _keep_as_evidence(call: Call) -> Source | None:
    """Store the outcome as a source that claims can cite, if the group's policy asks for it."""
    if not (call.result and call.connection and call.connection.group.keeps_evidence):
        return None
    name = f"{call.connection_name}.{call.tool}"
    source = Source.objects.create(
        brain=call.brain,
        kind=Source.Kind.OUTCOME,
        title=name,
        ref=f"call:{call.pk}",
        by_agent=True,
        author=call.user,
        device_id=call.token.device_id if call.token else None,
        repository_id=call.repository_id,
        environment=call.environment,
    )
    output = scrub_and_clip(text_of_result(json.loads(call.result)), TEXT_CHARACTERS)
    passage = Passage(
        kind=Passage.Kind.TOOL,
        origin=Origin.OUTSIDE,
        target=name,
        text=f"{name} {scrub_and_clip(call.arguments, 4000)}\n{output}".rstrip(),
        succeeded=call.state == State.SUCCEEDED,
        at=call.finished_at,
    )
    store_passages(source, [passage])
    return source
