"""Make connections of the servers in an agent host's configuration."""

import time
from functools import partial
from typing import NamedTuple

from pydantic import Field

from brains.core.actors import Actor
from brains.core.errors import DomainError
from brains.core.operation import parse
from tools.connections import discovery, schemas, services
from tools.connections.mcp_json import Server, read_servers
from tools.models import Auth, Connection, Tool

# Servers that are not reached in this time stay unchecked.
_DISCOVERY_SECONDS = 20


class _Planned(NamedTuple):
    shown: schemas.ImportedServer
    request: schemas.CreateConnectionInput | None = None


class _PlannedInput(schemas.ImportServersInput):
    """The request, and what `plan` made of it, which stays out of its fingerprint."""

    planned: list[_Planned] = Field(exclude=True)


def plan(actor: Actor, payload: schemas.ImportServersInput) -> _PlannedInput:
    """Decide what becomes of each server, before the transaction since that asks the DNS."""
    values = {name: value.get_secret_value() for name, value in payload.variables.items()}
    planned: list[_Planned] = []
    for server in read_servers(payload.text.get_secret_value(), values):
        if payload.only is None or server.name in payload.only:
            taken = {each.shown.name for each in planned if each.request}
            planned.append(_plan_one(actor, server, payload.group, taken))
    return _PlannedInput.model_construct(payload.model_fields_set, **dict(payload), planned=planned)


def import_servers(
    actor: Actor, payload: schemas.ImportServersInput
) -> schemas.ImportServersOutput:
    assert isinstance(payload, _PlannedInput)
    items = []
    for shown, request in payload.planned:
        if request and not payload.preview:
            services.create(actor, request)
            shown = shown.model_copy(update={"status": "added"})
        items.append(shown)
    return schemas.ImportServersOutput(items=items)


def check_imported(
    actor: Actor, payload: object, answer: schemas.ImportServersOutput
) -> schemas.ImportServersOutput:
    """List the tools of the new connections that the service calls. Runners list their own."""
    deadline = time.monotonic() + _DISCOVERY_SECONDS
    added = [each.name for each in answer.items if each.status == "added"]
    found = {}
    for connection in actor.brain.connections.filter(name__in=added, runs_on=Connection.SERVICE):
        if connection.wants_discovery and time.monotonic() < deadline:
            discovery.discover_on_service(actor, connection)
            connection.refresh_from_db()
        found[connection.name, "added"] = {
            "auth": Auth(connection.auth),
            "problem": connection.problem or None,
            "tools": list(connection.tools.filter(Tool.LISTED).values_list("name", flat=True)),
        }
    items = [each.model_copy(update=found.get((each.name, each.status))) for each in answer.items]
    return schemas.ImportServersOutput(items=items)


def _plan_one(actor: Actor, server: Server, group: str | None, taken: set[str]) -> _Planned:
    describe = partial(schemas.ImportedServer, name=server.name, variables=server.variables)
    if server.name in taken:
        server.problem = "Another server in the file gets this name. Rename one of them."
    if server.problem:
        return _Planned(describe(status="skipped", problem=server.problem))
    arguments = server.arguments | {"name": server.name, "group": group}
    try:
        request = parse(schemas.CreateConnectionInput, arguments)
        connection = services.check_new(actor, request)
    except DomainError as error:
        return _Planned(describe(status="skipped", problem=error.message))
    address = {"url": request.url, "command": request.command}
    shown = describe(status="ready", auth=connection.auth, notes=server.notes, **address)
    return _Planned(shown, request)
