"""List and inspect connections."""

import json
from functools import partial
from typing import Any

from django.db.models import Count, F, Q, QuerySet

from brains.core.actors import Actor
from brains.core.diffs import diff_of
from brains.core.errors import Forbidden
from brains.core.schemas import Input
from tools.access import find_connection, missing_right_message, rights_by_group
from tools.connections import schemas
from tools.connections.credentials import describe_credential
from tools.models import Connection, Tool, ToolRight


def list_connections(actor: Actor, payload: Input) -> schemas.ConnectionsOutput:
    return schemas.ConnectionsOutput(items=_describe(actor, actor.brain.connections.all()))


def inspect_connection(
    actor: Actor, payload: schemas.InspectConnectionInput
) -> schemas.ConnectionDetailOutput:
    connection = find_connection(actor, payload.name)
    (summary,) = _describe(actor, Connection.objects.filter(pk=connection.pk))
    if not (actor.can_manage or summary.rights):
        raise Forbidden(missing_right_message(ToolRight.USE, connection.group))
    # What is not approved is an outsider's text, which no agent should be handed.
    tools = connection.tools.filter(Tool.APPROVED) if actor.is_agent else connection.tools.all()
    return schemas.ConnectionDetailOutput(
        **dict(summary),
        url=connection.url or None,
        command=connection.command or None,
        credential=describe_credential(connection),
        header=connection.header or None,
        scheme=connection.scheme if connection.header else None,
        problem=connection.problem or None,
        timeout_seconds=connection.timeout_seconds,
        calls_per_minute=connection.calls_per_minute,
        tools=[_describe_tool(tool) for tool in tools],
    )


def with_tool_counts(connections: QuerySet[Connection]) -> QuerySet[Any]:
    """Annotate `approved_count`, and `waiting_count` for the tools that are new or changed."""
    listed, pinned = ~Q(tools__digest=""), Q(tools__digest=F("tools__approved_digest"))
    return connections.order_by("name").annotate(
        approved_count=Count("tools", filter=listed & pinned),
        waiting_count=Count("tools", filter=listed) - F("approved_count"),
    )


def _describe(actor: Actor, connections: QuerySet[Connection]) -> list[schemas.ConnectionOutput]:
    rights = rights_by_group(actor)
    online = {runner.name for runner in actor.brain.runners.exclude(name="") if runner.is_online}
    return [
        schemas.ConnectionOutput(
            name=connection.name,
            group=connection.group.name,
            environment=connection.group.environment or None,
            runs_on=connection.runs_on,
            health=_health(connection, online),
            checked_at=connection.checked_at,
            approved=connection.approved_count,
            waiting=connection.waiting_count,
            rights=rights[connection.group_id],
        )
        for connection in with_tool_counts(connections.select_related("group"))
    ]


def _health(connection: Connection, online_runners: set[str]) -> str:
    if connection.runs_on not in {Connection.SERVICE, Connection.DEVICE, *online_runners}:
        return "offline"
    if connection.checked_at is None:
        return "unchecked"
    return "failing" if connection.problem else "ok"


def _describe_tool(tool: Tool) -> schemas.ToolOutput:
    diff = ""
    if tool.status == Tool.Status.CHANGED:
        # Escaped to ASCII, so that a change in invisible characters shows.
        as_text = partial(json.dumps, indent=2, sort_keys=True)
        diff = diff_of(as_text(tool.approved_definition), as_text(tool.definition))
    return schemas.ToolOutput(
        name=tool.name,
        status=tool.status,
        approval=tool.approval,
        read_only=tool.is_read_only,
        definition=tool.definition,
        digest=tool.digest,
        diff=diff,
    )
