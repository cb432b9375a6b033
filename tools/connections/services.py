"""List, inspect, create, change and delete connections, and approve their tools."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.db.models import Count, F, Q, QuerySet
from pydantic import Field

from brains import audit
from brains.core.actors import Actor, Right
from brains.core.database import Lock, advisory_lock, release_connection, wait_for, wake
from brains.core.errors import Forbidden, Invalid, NotFound, StateConflict
from brains.core.schemas import Input
from recollect_client._shared.upstream import transport
from recollect_client._shared.upstream.model import Json, NotSent
from tools.access import (
    access_managed_connection,
    find_connection,
    missing_right_message,
    require_right,
    rights_by_group,
)
from tools.calls.lifecycle import refuse_disallowed_calls
from tools.connections import catalogue, credentials, schemas
from tools.groups.services import add_group
from tools.models import Call, Connection, Tool, ToolGroup, ToolRight

_RUNNER_SECONDS = 35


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
        credential=credentials.describe_credential(connection),
        header=connection.header or None,
        scheme=connection.scheme if connection.header else None,
        problem=connection.problem or None,
        timeout_seconds=connection.timeout_seconds,
        calls_per_minute=connection.calls_per_minute,
        tools=list(tools),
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


class _ProbedInput(schemas.CreateConnectionInput):
    """The request, and the tools that `probe_new` found, which stay out of its fingerprint."""

    listed: dict[str, Json] = Field(exclude=True)


def probe_new(actor: Actor, payload: schemas.CreateConnectionInput) -> _ProbedInput | None:
    """List the server's tools before anything is stored, so a wrong address leaves no rows."""
    if actor.brain.connections.filter(name=payload.name).exists():
        return None  # A retry, or a conflict that `create` reports.
    _existing_group(actor, payload)
    connection = _build(actor, payload)
    if connection.runs_on != Connection.SERVICE:
        return None
    _refuse_private(actor, connection)
    try:
        with credentials.open_link(connection, actor.user.pk) as link:
            given = payload.model_fields_set
            return _ProbedInput.model_construct(given, **dict(payload), listed=link.tools)
    except NotSent as error:
        raise Invalid(f"{connection} was not added. {error}") from None


def create(actor: Actor, payload: schemas.CreateConnectionInput) -> schemas.ToolsOutput:
    connection = _build(actor, payload)
    advisory_lock(Lock.TOOLS, actor.brain.pk)
    name, environment = payload.group or payload.name, payload.environment or ""
    connection.group = _existing_group(actor, payload) or add_group(actor, name, environment)
    connection.save(force_insert=True)
    audit.record(actor, "connection.create", connection, private=connection.allows_private)
    if isinstance(payload, _ProbedInput):
        catalogue.record_tools(connection, payload.listed)
    return schemas.ToolsOutput(name=connection.name, tools=[])


def check_new_address(actor: Actor, payload: schemas.UpdateConnectionInput) -> None:
    """Refuse a move to a private address, before the transaction since that asks the DNS."""
    connection = access_managed_connection(actor, payload.name)
    if _set_address(actor, connection, payload) and connection.runs_on == Connection.SERVICE:
        _refuse_private(actor, connection)


def update(actor: Actor, payload: schemas.UpdateConnectionInput) -> schemas.ToolsOutput:
    connection = _lock(actor, payload.name)
    has_moved = _set_address(actor, connection, payload)
    sets_credential, warnings = "credential" in payload.model_fields_set, []
    if has_moved or sets_credential:
        actor.require(Right.MANAGE)
    if has_moved:
        # Otherwise whoever may edit the address could have the secret sent to themselves.
        if credentials.describe_credential(connection) and not payload.credential:
            warnings.append("Its address changed, so its credential was dropped. Give it again.")
        credentials.set_credential(connection, None)
        if catalogue.withdraw_approval(connection.tools.exclude(approved_digest="")):
            warnings.append("Its address changed, so its tools need approving again.")
        connection.version += 1
        connection.checked_at, connection.problem = None, ""
    _apply_settings(connection, payload)
    connection.wants_discovery |= has_moved or sets_credential
    connection.save()
    audit.record(
        actor, "connection.update", connection, moved=has_moved, credential=sets_credential
    )
    refuse_disallowed_calls(connection.calls.all())
    return schemas.ToolsOutput(name=connection.name, tools=[], warnings=warnings)


def refresh(actor: Actor, payload: schemas.ConnectionInput) -> schemas.ToolsOutput:
    connection = access_managed_connection(actor, payload.name)
    Connection.objects.filter(pk=connection.pk).update(wants_discovery=True)
    return schemas.ToolsOutput(name=connection.name, tools=[])


def await_discovery(
    actor: Actor, payload: object, answer: schemas.ToolsOutput
) -> schemas.ToolsOutput:
    """Have the tools listed if that is due, and add their names and any problem to the answer."""
    connection = access_managed_connection(actor, answer.name)
    if connection.wants_discovery:
        _discover(actor, connection)
        connection.refresh_from_db()
    waiting = "Its tools are listed once its runner is online. Start `recollect runner` there."
    problem = waiting if connection.wants_discovery else connection.problem
    tools = _names(connection.tools.filter(Tool.LISTED))
    return answer.model_copy(update={"tools": tools, "problem": problem or None})


def _discover(actor: Actor, connection: Connection) -> None:
    if connection.runs_on == Connection.SERVICE:
        try:
            with credentials.open_link(connection, actor.user.pk) as link:
                catalogue.record_tools(connection, link.tools)
        except NotSent as error:
            catalogue.record_health(connection, str(error))
        return
    own = {"name": "", "device__user": actor.user}
    which = own if connection.runs_on == Connection.DEVICE else {"name": connection.runs_on}
    online = [runner for runner in actor.brain.runners.filter(**which) if runner.is_online]
    for runner in online:
        wake(runner.pk)
    if online:
        pending = Connection.objects.filter(pk=connection.pk, wants_discovery=True)
        wait_for(connection.pk, lambda: not pending.exists(), _RUNNER_SECONDS)


def approve(actor: Actor, payload: schemas.ApproveInput) -> schemas.ToolsOutput:
    connection = _lock(actor, payload.name)
    tools = _chosen(connection.tools.filter(Tool.LISTED), payload.tools)
    for tool in tools:
        if payload.digests.get(tool.name, tool.digest) != tool.digest:
            raise StateConflict(f"{tool} has changed again since you looked. Read it once more.")
    tools.update(approved_digest=F("digest"), approved_definition=F("definition"))
    if payload.approval:
        tools.update(approval=payload.approval)
    for tool in tools.all():
        details = {"digest": tool.digest, "approval": tool.approval}
        audit.record(actor, "connection.approve", connection, tool=tool.pk, **details)
    return _after_approval_change(connection)


def withhold(actor: Actor, payload: schemas.WithholdInput) -> schemas.ToolsOutput:
    connection = _lock(actor, payload.name)
    count = catalogue.withdraw_approval(_chosen(connection.tools.all(), payload.tools))
    audit.record(actor, "connection.withhold", connection, tools=count)
    return _after_approval_change(connection)


def delete(actor: Actor, payload: schemas.ConnectionInput) -> schemas.ToolsOutput:
    """Delete the connection, and refuse its unsent calls. All its calls stay in the log."""
    connection = _lock(actor, payload.name)
    calls = list(connection.calls.filter(state__in=Call.UNSENT).values_list("pk", flat=True))
    audit.record(actor, "connection.delete", connection)
    connection.delete()
    refuse_disallowed_calls(Call.objects.filter(pk__in=calls))
    return schemas.ToolsOutput(name=payload.name, tools=[])


def _lock(actor: Actor, name: str) -> Connection:
    advisory_lock(Lock.TOOLS, actor.brain.pk)
    return access_managed_connection(actor, name)


def _build(actor: Actor, payload: schemas.CreateConnectionInput) -> Connection:
    if not (payload.url or payload.command):
        raise Invalid("Give the server's url, or its command.")
    connection = Connection(brain=actor.brain, name=payload.name, wants_discovery=True)
    _set_address(actor, connection, payload)
    _apply_settings(connection, payload)
    return connection


def _existing_group(actor: Actor, payload: schemas.CreateConnectionInput) -> ToolGroup | None:
    """Return the group that a new connection would join, or None if it must be created."""
    if actor.brain.connections.filter(name=payload.name).exists():
        raise StateConflict(
            f"There is a connection called {payload.name} already. Choose another name."
        )
    group = actor.brain.tool_groups.filter(name=payload.group or payload.name).first()
    if group:
        require_right(actor, ToolRight.MANAGE, group)
        if payload.environment not in (None, group.environment):
            raise StateConflict(f"The group {group} has another environment. Name a new group.")
    return group


def _set_address(
    actor: Actor, connection: Connection, payload: schemas.UpdateConnectionInput
) -> bool:
    """Apply the url, command and place that were given. Return whether any of them changed."""
    before = (connection.url, connection.command, connection.runs_on)
    if payload.url or payload.command:
        connection.url, connection.command = payload.url or "", payload.command or []
    usual = Connection.SERVICE if connection.url else Connection.DEVICE
    connection.runs_on = place = payload.runs_on or connection.runs_on or usual
    if (connection.url, connection.command, place) == before:
        return False
    connection.allows_private = False
    if place == Connection.SERVICE:
        if connection.command:
            raise Invalid(
                "runs_on: The service starts no commands. Give `device` or a runner's name."
            )
        connection.allows_private = actor.user.is_superuser and _is_private(connection.url)
    elif place != Connection.DEVICE and not actor.brain.runners.filter(name=place).exists():
        raise NotFound(
            f"There is no runner '{place}'. Start `recollect runner --name {place}` first."
        )
    return True


def _refuse_private(actor: Actor, connection: Connection) -> None:
    release_connection()
    if not actor.user.is_superuser and _is_private(connection.url):
        raise Forbidden(transport.NEEDS_ADMINISTRATOR)


def _is_private(url: str) -> bool:
    """Say whether the host has a private address now. Each request checks again as it connects."""
    with suppress(OSError, UnicodeError):
        return not all(map(transport.is_public, transport.resolve(urlsplit(url).hostname or "")))
    return False


def _apply_settings(connection: Connection, payload: schemas.UpdateConnectionInput) -> None:
    if "credential" in payload.model_fields_set:
        credentials.set_credential(connection, payload.credential)
    connection.timeout_seconds = payload.timeout_seconds or connection.timeout_seconds
    connection.calls_per_minute = payload.calls_per_minute or connection.calls_per_minute


def _chosen(tools: QuerySet[Tool], names: list[str] | None) -> QuerySet[Tool]:
    if names is None:
        return tools
    if unknown := set(names) - set(_names(tools)):
        raise NotFound(f"It has no tool '{min(unknown)}'. connection.inspect shows its tools.")
    return tools.filter(name__in=names)


def _after_approval_change(connection: Connection) -> schemas.ToolsOutput:
    refuse_disallowed_calls(connection.calls.all())
    approved = _names(connection.tools.filter(Tool.APPROVED))
    return schemas.ToolsOutput(name=connection.name, tools=approved)


def _names(tools: QuerySet[Tool]) -> list[str]:
    return list(tools.values_list("name", flat=True))
