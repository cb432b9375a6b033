"""What an agent may call: approved tools, in groups where its user has Use."""

from collections import Counter

from django.db.models import QuerySet

from brains.actors import Actor
from brains.scopes import ScopedInput, resolve_scope
from memory.language.terms import terms_of
from tools.access import groups_with
from tools.calls import schemas
from tools.connections.selectors import APPROVED
from tools.models import Connection, Tool, ToolGroup, ToolRight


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
