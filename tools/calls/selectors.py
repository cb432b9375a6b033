"""What an agent may call: approved tools, in groups where its user has Use."""

import json
import unicodedata
from collections import Counter
from contextlib import suppress

from django.conf import settings
from django.db.models import QuerySet
from django.urls import reverse

from brains.core.actors import Actor, Surface
from brains.core.schemas import newest_first
from brains.core.scopes import ScopedInput, resolve_scope
from memory.language.terms import terms_of
from tools.access import access_call, groups_with, rights_of, visible_calls
from tools.calls import schemas
from tools.calls.checks import find_tool
from tools.connections.selectors import APPROVED
from tools.models import Call, Connection, State, Tool, ToolGroup, ToolRight

_NEVER_AGAIN = "It may have taken effect, and is not sent again. mcp.reconcile can settle it."


def describe_call(actor: Actor, call: Call) -> schemas.CallOutput:
    url = settings.PUBLIC_URL + reverse("call", args=[actor.brain.slug, call.pk])
    has_result = call.result and call.state != State.UNKNOWN
    return schemas.CallOutput(
        id=call.pk,
        state=State(call.state),
        result=json.loads(call.result) if has_result else None,
        message=_advice(call, url) or None,
        truncated=call.truncated,
        source=call.source_id,
        url=url,
    )


def may_approve(actor: Actor, call: Call) -> bool:
    if actor.surface != Surface.PORTAL or call.connection is None:
        return False
    tool = find_tool(call.connection, call.tool)
    if tool and tool.approval == Tool.Approval.CALLER and call.user_id == actor.user.pk:
        return True
    return rights_of(actor).has(ToolRight.MANAGE, call.connection.group_id)


def list_calls(actor: Actor, payload: schemas.LogInput) -> schemas.LogOutput:
    calls = visible_calls(actor).select_related("user").defer("arguments", "result")
    if payload.state:
        calls = calls.filter(state=payload.state)
    if payload.connection:
        calls = calls.filter(connection_name=payload.connection)
    page, cursor = newest_first(calls, payload)
    return schemas.LogOutput(items=[_logged(call) for call in page], next=cursor)


def inspect_call(actor: Actor, payload: schemas.InspectCallInput) -> schemas.CallDetailOutput:
    call = access_call(visible_calls(actor), payload.id)
    is_own = call.user_id == actor.user.pk
    manages = call.connection and rights_of(actor).has(ToolRight.MANAGE, call.connection.group_id)
    waits = call.state == State.AWAITING_APPROVAL
    return schemas.CallDetailOutput(
        **dict(_logged(call)),
        message=_advice(call, "") or None if (is_own or manages) and not waits else None,
        runner=str(call.runner) if call.runner else None,
        approved_by=call.approved_by.username if call.approved_by else None,
        arguments=readable_json(call.arguments) if is_own or manages else None,
        result=readable_json(call.result) if is_own else None,
        seal=call.seal if waits and may_approve(actor, call) else None,
    )


def readable_json(text: str) -> str:
    """Indented, and with invisible characters spelt out: a person approves what this shows."""
    with suppress(ValueError):
        text = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    return "".join(
        json.dumps(char)[1:-1]
        if char != "\n" and unicodedata.category(char) in ("Cc", "Cf", "Zl", "Zp")
        else char
        for char in text
    )


def _advice(call: Call, url: str) -> str:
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


def _logged(call: Call) -> schemas.LoggedCall:
    ran_for = call.finished_at - call.started_at if call.started_at and call.finished_at else None
    return schemas.LoggedCall(
        id=call.pk,
        user=call.user.username,
        connection=call.connection_name,
        tool=call.tool,
        state=State(call.state),
        environment=call.environment or None,
        created_at=call.created_at,
        milliseconds=None if ran_for is None else round(ran_for.total_seconds() * 1000),
    )


def list_profiles(actor: Actor, payload: schemas.ProfilesInput) -> schemas.ProfilesOutput:
    groups = _usable_groups(actor, payload)
    counts = Counter(_tools_of(groups).values_list("connection", flat=True))
    connections = list(Connection.objects.filter(group__in=groups))
    return schemas.ProfilesOutput(
        items=[
            schemas.Profile(
                group=group.name,
                environment=group.environment or None,
                connections=[
                    schemas.ProfileConnection(
                        name=connection.name,
                        runs_on=connection.runs_on,
                        tools=counts[connection.pk],
                        timeout_seconds=connection.timeout_seconds,
                        calls_per_minute=connection.calls_per_minute,
                    )
                    for connection in connections
                    if connection.group_id == group.pk
                ],
            )
            for group in groups
        ]
    )


def discover(actor: Actor, payload: schemas.DiscoverInput) -> schemas.DiscoverOutput:
    groups = [
        group for group in _usable_groups(actor, payload) if payload.group in (None, group.name)
    ]
    tools = _tools_of(groups).select_related("connection__group").defer("approved_definition")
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
        items=[_describe(tool) for tool in found[start:end]],
        next=str(end) if end < len(found) else None,
    )


def _usable_groups(actor: Actor, payload: schemas.ProfilesInput) -> list[ToolGroup]:
    environment = resolve_scope(actor, ScopedInput(environment=payload.environment)).environment
    groups = groups_with(actor, ToolRight.USE)
    return [group for group in groups if not environment or group.environment in ("", environment)]


def _tools_of(groups: list[ToolGroup]) -> QuerySet[Tool]:
    return Tool.objects.filter(APPROVED, connection__group__in=groups)


def _score(tool: Tool, query: str, wanted: set[str]) -> int:
    name, description = (
        f"{tool.connection.name} {tool.name}",
        tool.definition.get("description", ""),
    )
    in_name, in_description = (
        len(wanted.intersection(terms_of(text))) for text in (name, description)
    )
    return 3 * (query.casefold() in name.casefold()) + 2 * in_name + in_description


def _describe(tool: Tool) -> schemas.FoundTool:
    return schemas.FoundTool(
        connection=tool.connection.name,
        name=tool.name,
        description=tool.definition.get("description", ""),
        input_schema=tool.definition.get("inputSchema", {}),
        output_schema=tool.definition.get("outputSchema"),
        read_only=tool.is_read_only,
        approval=Tool.Approval(tool.approval),
        environment=tool.connection.group.environment or None,
    )
