"""Read the tool groups that an agent may use, and the calls that were made."""

import json
import re
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db.models import Aggregate, Count, F, IntegerField, Max, Prefetch, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from brains.core.actors import Actor, Surface
from brains.core.schemas import paginate
from brains.core.scopes import ScopedInput, resolve_scope
from tools.access import access_call, groups_with, has_right, visible_calls
from tools.calls import schemas
from tools.calls.lifecycle import bring_up_to_date
from tools.connections.selectors import with_tool_counts
from tools.models import Call, Connection, State, Tool, ToolGroup, ToolRight
from tools.readable import spell_deceptive

_NEVER_AGAIN = "It may have taken effect, and is not sent again. mcp.reconcile can settle it."
_MEDIA = re.compile(r'"(data|blob)": "([A-Za-z0-9+/=]{1000,})"')


def list_profiles(actor: Actor, payload: schemas.ProfilesInput) -> schemas.ProfilesOutput:
    connections = Prefetch("connections", with_tool_counts(Connection.objects.all()))
    profiles = [
        schemas.Profile(
            group=group.name,
            environment=group.environment or None,
            connections=list(group.connections.all()),
        )
        for group in usable_groups(actor, payload).prefetch_related(connections)
    ]
    return schemas.ProfilesOutput(items=profiles)


def usable_groups(actor: Actor, payload: schemas.ProfilesInput) -> QuerySet[ToolGroup]:
    environment = resolve_scope(actor, ScopedInput(environment=payload.environment)).environment
    groups = groups_with(actor, ToolRight.USE)
    return groups.filter(environment__in=["", environment]) if environment else groups


def describe_call(actor: Actor, call: Call) -> schemas.CallOutput:
    url = settings.PUBLIC_URL + reverse("call", args=[actor.brain.slug, call.pk])
    has_result = call.result and call.state != State.UNKNOWN
    return schemas.CallOutput(
        id=call.pk,
        state=call.state,
        result=json.loads(call.result) if has_result else None,
        message=_status_message(call, url) or None,
        truncated=call.truncated,
        source=call.source_id,
        url=url,
        progress=call.progress,
    )


def may_approve(actor: Actor, call: Call) -> bool:
    if actor.surface != Surface.PORTAL or call.connection is None:
        return False
    by_caller = call.connection.tools.filter(name=call.tool, approval=Tool.Approval.CALLER)
    if call.user_id == actor.user.pk and by_caller.exists():
        return True
    return has_right(actor.user, ToolRight.MANAGE, call.connection.group_id)


def list_calls(actor: Actor, payload: schemas.LogInput) -> schemas.LogOutput:
    calls = _calls_of_tools(actor, payload).select_related("user").defer("arguments", "result")
    if payload.state:
        calls = calls.filter(state=payload.state)
    page, cursor = paginate(calls, payload)
    return schemas.LogOutput(items=page, next=cursor)


def show_usage(actor: Actor, payload: schemas.CallUsageInput) -> schemas.CallUsageOutput:
    since = timezone.now() - timedelta(days=payload.days)
    calls = _calls_of_tools(actor, payload).filter(created_at__gte=since)
    duration = F("finished_at") - F("started_at")
    # A call that was settled later has no time of its own.
    answered = Q(state__in=[State.SUCCEEDED, State.TOOL_ERROR], settled_by=None, late_state="")
    rows = calls.values("connection_name", "tool").annotate(
        calls=Count("pk"),
        users=Count("user", distinct=True),
        errors=Count("pk", filter=Q(state__in=[State.TOOL_ERROR, State.FAILED, State.UNKNOWN])),
        median_ms=_Percentile(duration, share=0.5, filter=answered),
        p95_ms=_Percentile(duration, share=0.95, filter=answered),
        last_called_at=Max("created_at"),
    )
    return schemas.CallUsageOutput(items=list(rows.order_by("-calls", "connection_name", "tool")))


class _Percentile(Aggregate):
    """A percentile of durations, in whole milliseconds."""

    template = (
        "percentile_disc(%(share)s) WITHIN GROUP "
        "(ORDER BY round(1000 * extract(epoch FROM %(expressions)s)))"
    )
    output_field = IntegerField()


def _calls_of_tools(
    actor: Actor, payload: schemas.LogInput | schemas.CallUsageInput
) -> QuerySet[Call]:
    calls = visible_calls(actor)
    if payload.connection:
        calls = calls.filter(connection_name=payload.connection)
    return calls.filter(tool=payload.tool) if payload.tool else calls


def inspect_call(actor: Actor, payload: schemas.InspectCallInput) -> schemas.CallDetailOutput:
    call = access_call(visible_calls(actor), payload.id)
    bring_up_to_date(call)
    is_own = call.user_id == actor.user.pk
    manages = call.connection and has_right(actor.user, ToolRight.MANAGE, call.connection.group_id)
    waits = call.state == State.AWAITING_APPROVAL
    return schemas.CallDetailOutput(
        **dict(schemas.LoggedCall.model_validate(call)),
        message=_status_message(call, "") or None if (is_own or manages) and not waits else None,
        runner=call.runner_name or None,
        progress=call.progress if is_own else None,
        approved_by=call.approved_by.username if call.approved_by else None,
        arguments=_readable_json(call.arguments) if is_own or manages else None,
        result=_readable_json(_MEDIA.sub(_in_brief, call.result)) if is_own else None,
        seal=call.seal if waits and may_approve(actor, call) else None,
    )


def _in_brief(media: re.Match[str]) -> str:
    return f'"{media[1]}": "[{len(media[2]):,} characters of base64]"'


def _readable_json(text: str) -> str:
    """Indent JSON and spell out what would deceive, since a person approves what this shows."""
    with suppress(ValueError):
        text = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    return spell_deceptive(text)


def _status_message(call: Call, url: str) -> str:
    if call.state == State.AWAITING_APPROVAL:
        return f"A person must approve it at {url}. Then mcp.status gives the result."
    if call.state == State.QUEUED and call.runner and not call.runner.is_online:
        return f"The runner {call.runner} is offline. The call waits for it for up to ten minutes."
    if call.state in Call.OPEN:
        return "It has not finished. mcp.status waits for it."
    if call.state == State.UNKNOWN:
        late = "Its result has arrived since. mcp.reconcile settles it."
        return f"{call.message} {late if call.late_state else _NEVER_AGAIN}"
    return call.message
