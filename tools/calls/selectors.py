"""Read the tools that an agent may call, and the calls that were made."""

import json
from contextlib import suppress

from django.conf import settings
from django.db.models import Prefetch, QuerySet
from django.urls import reverse

from brains.core.actors import Actor, Surface
from brains.core.schemas import paginate
from brains.core.scopes import ScopedInput, resolve_scope
from memory.language.terms import terms_of
from tools.access import access_call, groups_with, has_right, visible_calls
from tools.calls import schemas
from tools.connections.selectors import with_tool_counts
from tools.models import Call, Connection, State, Tool, ToolGroup, ToolRight
from tools.readable import escape_hidden

_NEVER_AGAIN = "It may have taken effect, and is not sent again. mcp.reconcile can settle it."


def list_profiles(actor: Actor, payload: schemas.ProfilesInput) -> schemas.ProfilesOutput:
    connections = Prefetch("connections", with_tool_counts(Connection.objects.all()))
    profiles = [
        schemas.Profile(
            group=group.name,
            environment=group.environment or None,
            connections=list(group.connections.all()),
        )
        for group in _usable_groups(actor, payload).prefetch_related(connections)
    ]
    return schemas.ProfilesOutput(items=profiles)


def discover(actor: Actor, payload: schemas.DiscoverInput) -> schemas.DiscoverOutput:
    """Return a page of the approved tools that the user may use, best match first."""
    tools = Tool.objects.filter(Tool.APPROVED, connection__group__in=_usable_groups(actor, payload))
    tools = tools.select_related("connection__group").defer("approved_definition")
    if payload.group:
        tools = tools.filter(connection__group__name=payload.group)
    if payload.connection:
        tools = tools.filter(connection__name=payload.connection)
    found = list(tools.order_by("connection__name", "name"))
    if query := payload.query.strip():
        wanted = set(terms_of(query))
        scored = [(score, tool) for tool in found if (score := _score(tool, query, wanted))]
        found = [tool for _, tool in sorted(scored, key=lambda pair: -pair[0])]
    start = int(payload.cursor or 0)
    end = start + payload.limit
    return schemas.DiscoverOutput(
        items=[_describe_tool(tool) for tool in found[start:end]],
        next=str(end) if end < len(found) else None,
    )


def _usable_groups(actor: Actor, payload: schemas.ProfilesInput) -> QuerySet[ToolGroup]:
    environment = resolve_scope(actor, ScopedInput(environment=payload.environment)).environment
    groups = groups_with(actor, ToolRight.USE)
    return groups.filter(environment__in=["", environment]) if environment else groups


def _score(tool: Tool, query: str, wanted: set[str]) -> int:
    name = f"{tool.connection.name} {tool.name}"
    in_name = wanted.intersection(terms_of(name))
    in_description = wanted.intersection(terms_of(tool.definition.get("description", "")))
    return 3 * (query.casefold() in name.casefold()) + 2 * len(in_name) + len(in_description)


def _describe_tool(tool: Tool) -> schemas.FoundTool:
    return schemas.FoundTool(
        connection=tool.connection.name,
        name=tool.name,
        description=tool.definition.get("description", ""),
        input_schema=tool.definition.get("inputSchema", {}),
        output_schema=tool.definition.get("outputSchema"),
        read_only=tool.is_read_only,
        approval=tool.approval,
        environment=tool.connection.group.environment or None,
    )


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
    )


def may_approve(actor: Actor, call: Call) -> bool:
    if actor.surface != Surface.PORTAL or call.connection is None:
        return False
    by_caller = call.connection.tools.filter(name=call.tool, approval=Tool.Approval.CALLER)
    if call.user_id == actor.user.pk and by_caller.exists():
        return True
    return has_right(actor.user, ToolRight.MANAGE, call.connection.group_id)


def list_calls(actor: Actor, payload: schemas.LogInput) -> schemas.LogOutput:
    calls = visible_calls(actor).select_related("user").defer("arguments", "result")
    if payload.state:
        calls = calls.filter(state=payload.state)
    if payload.connection:
        calls = calls.filter(connection_name=payload.connection)
    page, cursor = paginate(calls, payload)
    return schemas.LogOutput(items=page, next=cursor)


def inspect_call(actor: Actor, payload: schemas.InspectCallInput) -> schemas.CallDetailOutput:
    call = access_call(visible_calls(actor), payload.id)
    is_own = call.user_id == actor.user.pk
    manages = call.connection and has_right(actor.user, ToolRight.MANAGE, call.connection.group_id)
    waits = call.state == State.AWAITING_APPROVAL
    return schemas.CallDetailOutput(
        **dict(schemas.LoggedCall.model_validate(call)),
        message=_status_message(call, "") or None if (is_own or manages) and not waits else None,
        runner=str(call.runner) if call.runner else None,
        approved_by=call.approved_by.username if call.approved_by else None,
        arguments=_readable_json(call.arguments) if is_own or manages else None,
        result=_readable_json(call.result) if is_own else None,
        seal=call.seal if waits and may_approve(actor, call) else None,
    )


def _readable_json(text: str) -> str:
    """Indent JSON and escape its invisible characters, since a person approves what this shows."""
    with suppress(ValueError):
        text = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    return escape_hidden(text)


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
