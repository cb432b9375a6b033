import json
from typing import Literal

from django.db.models import Count, F, Q, QuerySet

from brains.core.actors import Actor
from brains.core.errors import Forbidden
from brains.core.portal import diff_of
from brains.core.schemas import Input
from tools.access import Rights, find_connection, lacking, rights_of
from tools.connections import schemas
from tools.connections.credentials import describe_credential
from tools.models import Connection, Tool, ToolRight

APPROVED = Q(digest=F("approved_digest")) & ~Q(digest="")


def list_connections(actor: Actor, payload: Input) -> schemas.ConnectionsOutput:
    rights, online = rights_of(actor), _online_places(actor)
    return schemas.ConnectionsOutput(
        items=[_describe(each, rights, online) for each in _counted(actor)]
    )


def inspect_connection(
    actor: Actor, payload: schemas.InspectConnectionInput
) -> schemas.ConnectionDetailOutput:
    connection, rights = (
        _counted(actor).get(pk=find_connection(actor, payload.name).pk),
        rights_of(actor),
    )
    if not (actor.can_manage or rights.on(connection.group_id)):
        raise Forbidden(lacking(ToolRight.USE, connection.group))
    # What is not approved is an outsider's text, which no agent should be handed.
    tools = connection.tools.filter(APPROVED) if actor.is_agent else connection.tools.all()
    return schemas.ConnectionDetailOutput(
        **dict(_describe(connection, rights, _online_places(actor))),
        url=connection.url or None,
        command=connection.command or None,
        credential=describe_credential(connection),
        header=connection.header or None,
        scheme=connection.scheme if connection.header else None,
        problem=connection.problem or None,
        timeout_seconds=connection.timeout_seconds,
        calls_per_minute=connection.calls_per_minute,
        tools=[
            schemas.ToolOutput(
                name=tool.name,
                status=tool.status,
                approval=Tool.Approval(tool.approval),
                read_only=tool.is_read_only,
                definition=tool.definition,
                digest=tool.digest,
                diff=_diff(tool) if tool.status == Tool.Status.CHANGED else "",
            )
            for tool in tools
        ],
    )


def _counted(actor: Actor) -> QuerySet[Connection]:
    listed, pinned = ~Q(tools__digest=""), Q(tools__digest=F("tools__approved_digest"))
    return (
        actor.brain.connections.select_related("group")
        .annotate(
            listed=Count("tools", filter=listed), approved=Count("tools", filter=listed & pinned)
        )
        .order_by("name")
    )


def _online_places(actor: Actor) -> set[str]:
    named = {runner.name for runner in actor.brain.runners.exclude(name="") if runner.is_online}
    return {Connection.SERVICE, Connection.DEVICE, *named}


def _describe(connection: Connection, rights: Rights, online: set[str]) -> schemas.ConnectionOutput:
    counts = vars(connection)
    return schemas.ConnectionOutput(
        name=connection.name,
        group=connection.group.name,
        environment=connection.group.environment or None,
        runs_on=connection.runs_on,
        health=_health(connection) if connection.runs_on in online else "offline",
        checked_at=connection.checked_at,
        approved=counts["approved"],
        waiting=counts["listed"] - counts["approved"],
        rights=rights.on(connection.group_id),
    )


def _health(connection: Connection) -> Literal["ok", "failing", "unchecked"]:
    if connection.checked_at is None:
        return "unchecked"
    return "failing" if connection.problem else "ok"


def _diff(tool: Tool) -> str:
    # Escaped to ASCII, so that a change in invisible characters shows.
    old, new = (
        json.dumps(definition, indent=2, sort_keys=True)
        for definition in (tool.approved_definition, tool.definition)
    )
    return diff_of(old, new)
