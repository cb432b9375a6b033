from contextlib import suppress
from urllib.parse import urlsplit

from django.db.models import F, QuerySet
from pydantic import Field

from brains import audit
from brains.core.actors import Actor, Right
from brains.core.database import advisory_lock, release_connection, wait_for, wake
from brains.core.errors import Conflict, Forbidden, Invalid, NotFound
from recollect_client._shared.upstream import transport
from recollect_client._shared.upstream.model import Json, NotSent
from tools.access import access_connection, require
from tools.calls.lifecycle import refuse_what_may_not_run
from tools.connections import catalogue, credentials, schemas
from tools.connections.credentials import link_to
from tools.connections.selectors import APPROVED
from tools.groups.services import add_group
from tools.models import Call, Connection, Tool, ToolGroup, ToolRight

_RUNNER_SECONDS = 35


class _Tried(schemas.CreateConnectionInput):
    """With the tools that its server has just listed. They are no part of the request."""

    listed: dict[str, Json] = Field(exclude=True)


def try_new(actor: Actor, payload: schemas.CreateConnectionInput) -> _Tried | None:
    """Before anything is stored, so that a mistyped address leaves nothing behind."""
    if actor.brain.connections.filter(name=payload.name).exists():
        return None  # A retry, or a conflict that `create` reports.
    _existing_group(actor, payload)
    connection = _draft(actor, payload)
    if connection.runs_on != Connection.SERVICE:
        return None
    _refuse_private(actor, connection)
    try:
        with link_to(connection, actor.user.pk) as link:
            given = payload.model_fields_set
            return _Tried.model_construct(given, **dict(payload), listed=link.tools)
    except NotSent as error:
        raise Invalid(f"{connection} was not added. {error}") from None


def create(actor: Actor, payload: schemas.CreateConnectionInput) -> schemas.ToolsOutput:
    connection = _draft(actor, payload)
    advisory_lock("tools", actor.brain.pk)
    connection.group = _existing_group(actor, payload) or add_group(
        actor, payload.group or payload.name, payload.environment or ""
    )
    connection.save(force_insert=True)
    audit.record(actor, "connection.create", connection, private=connection.allows_private)
    if isinstance(payload, _Tried):
        catalogue.record_tools(connection, payload.listed)
    return schemas.ToolsOutput(name=connection.name, tools=[])


def try_change(actor: Actor, payload: schemas.UpdateConnectionInput) -> None:
    connection = access_connection(actor, payload.name, ToolRight.MANAGE)
    before = _address_of(connection)
    _set_address(actor, connection, payload)
    if _address_of(connection) != before and connection.runs_on == Connection.SERVICE:
        _refuse_private(actor, connection)


def update(actor: Actor, payload: schemas.UpdateConnectionInput) -> schemas.ToolsOutput:
    connection = _lock(actor, payload.name)
    before, warnings = _address_of(connection), []
    _set_address(actor, connection, payload)
    has_moved, rebinds = _address_of(connection) != before, "credential" in payload.model_fields_set
    if has_moved or rebinds:
        actor.require(Right.MANAGE)
    if has_moved:
        # Otherwise whoever may edit the address could have the secret sent to themselves.
        if credentials.describe_credential(connection) and not payload.credential:
            warnings.append("Its address changed, so its credential was dropped. Give it again.")
        credentials.bind(connection, None)
        if catalogue.withdraw_approval(connection.tools.exclude(approved_digest="")):
            warnings.append("Its address changed, so its tools need approving again.")
        connection.version, connection.checked_at, connection.problem = (
            connection.version + 1,
            None,
            "",
        )
    _apply_settings(connection, payload)
    connection.wants_discovery |= has_moved or rebinds
    connection.save()
    audit.record(actor, "connection.update", connection, moved=has_moved, credential=rebinds)
    refuse_what_may_not_run(connection.calls.all())
    return schemas.ToolsOutput(name=connection.name, tools=[], warnings=warnings)


def refresh(actor: Actor, payload: schemas.ConnectionInput) -> schemas.ToolsOutput:
    connection = access_connection(actor, payload.name, ToolRight.MANAGE)
    Connection.objects.filter(pk=connection.pk).update(wants_discovery=True)
    return schemas.ToolsOutput(name=connection.name, tools=[])


def await_discovery(
    actor: Actor, payload: object, answer: schemas.ToolsOutput
) -> schemas.ToolsOutput:
    """List the tools, if that is wanted: here, or by waiting for a runner to do it."""
    connection = access_connection(actor, answer.name, ToolRight.MANAGE)
    pending = Connection.objects.filter(pk=connection.pk, wants_discovery=True)
    if connection.wants_discovery and connection.runs_on == Connection.SERVICE:
        try:
            with link_to(connection, actor.user.pk) as link:
                catalogue.record_tools(connection, link.tools)
        except NotSent as error:
            catalogue.record_health(connection, str(error))
    elif connection.wants_discovery:
        own = {"name": "", "device__user": actor.user}
        which = own if connection.runs_on == Connection.DEVICE else {"name": connection.runs_on}
        if runners := [
            runner for runner in actor.brain.runners.filter(**which) if runner.is_online
        ]:
            for runner in runners:
                wake(runner.pk)
            wait_for(connection.pk, lambda: not pending.exists(), _RUNNER_SECONDS)
    connection.refresh_from_db()
    waiting = "Its tools are listed once its runner is online. Start `recollect runner` there."
    problem = waiting if connection.wants_discovery else connection.problem
    tools = _names(connection.tools.exclude(digest=""))
    return answer.model_copy(update={"tools": tools, "problem": problem or None})


def approve(actor: Actor, payload: schemas.ApproveInput) -> schemas.ToolsOutput:
    connection = _lock(actor, payload.name)
    tools = _chosen(connection.tools.exclude(digest=""), payload.tools)
    for tool in tools:
        if payload.digests.get(tool.name, tool.digest) != tool.digest:
            raise Conflict(f"{tool} has changed again since you looked. Read it once more.")
    tools.update(approved_digest=F("digest"), approved_definition=F("definition"))
    if payload.approval:
        tools.update(approval=payload.approval)
    for tool in tools.all():
        audit.record(
            actor,
            "connection.approve",
            connection,
            tool=tool.pk,
            digest=tool.digest,
            approval=tool.approval,
        )
    return _approved(connection)


def withhold(actor: Actor, payload: schemas.WithholdInput) -> schemas.ToolsOutput:
    connection = _lock(actor, payload.name)
    count = catalogue.withdraw_approval(_chosen(connection.tools.all(), payload.tools))
    audit.record(actor, "connection.withhold", connection, tools=count)
    return _approved(connection)


def delete(actor: Actor, payload: schemas.ConnectionInput) -> schemas.ToolsOutput:
    """Its calls stay in the log."""
    connection = _lock(actor, payload.name)
    calls = list(connection.calls.filter(state__in=Call.UNSENT).values_list("pk", flat=True))
    audit.record(actor, "connection.delete", connection)
    connection.delete()
    refuse_what_may_not_run(Call.objects.filter(pk__in=calls))
    return schemas.ToolsOutput(name=payload.name, tools=[])


def _lock(actor: Actor, name: str) -> Connection:
    advisory_lock("tools", actor.brain.pk)
    return access_connection(actor, name, ToolRight.MANAGE)


def _draft(actor: Actor, payload: schemas.CreateConnectionInput) -> Connection:
    if not (payload.url or payload.command):
        raise Invalid("Give the server's url, or its command.")
    connection = Connection(brain=actor.brain, name=payload.name, wants_discovery=True)
    _set_address(actor, connection, payload)
    _apply_settings(connection, payload)
    return connection


def _existing_group(actor: Actor, payload: schemas.CreateConnectionInput) -> ToolGroup | None:
    if actor.brain.connections.filter(name=payload.name).exists():
        raise Conflict(f"There is a connection called {payload.name} already. Choose another name.")
    group = actor.brain.tool_groups.filter(name=payload.group or payload.name).first()
    if group:
        require(actor, ToolRight.MANAGE, group)
        if payload.environment not in (None, group.environment):
            raise Conflict(f"The group {group} has another environment. Name a new group.")
    return group


def _address_of(connection: Connection) -> tuple[str, list[str], str]:
    return connection.url, connection.command, connection.runs_on


def _set_address(
    actor: Actor, connection: Connection, payload: schemas.UpdateConnectionInput
) -> None:
    before = _address_of(connection)
    if payload.url or payload.command:
        connection.url, connection.command = payload.url or "", payload.command or []
    usual = Connection.SERVICE if connection.url else Connection.DEVICE
    connection.runs_on = place = payload.runs_on or connection.runs_on or usual
    if _address_of(connection) == before:
        return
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


def _refuse_private(actor: Actor, connection: Connection) -> None:
    release_connection()
    if not actor.user.is_superuser and _is_private(connection.url):
        raise Forbidden(transport.NEEDS_ADMINISTRATOR)


def _is_private(url: str) -> bool:
    """Only the permission is settled here. Each request is checked again as it connects."""
    with suppress(OSError, UnicodeError):
        return not all(map(transport.is_public, transport.resolve(urlsplit(url).hostname or "")))
    return False


def _apply_settings(connection: Connection, payload: schemas.UpdateConnectionInput) -> None:
    if "credential" in payload.model_fields_set:
        credentials.bind(connection, payload.credential)
    connection.timeout_seconds = payload.timeout_seconds or connection.timeout_seconds
    connection.calls_per_minute = payload.calls_per_minute or connection.calls_per_minute


def _chosen(tools: QuerySet[Tool], names: list[str] | None) -> QuerySet[Tool]:
    if names is None:
        return tools
    if unknown := set(names) - set(_names(tools)):
        raise NotFound(f"It has no tool '{min(unknown)}'. connection.inspect shows its tools.")
    return tools.filter(name__in=names)


def _approved(connection: Connection) -> schemas.ToolsOutput:
    refuse_what_may_not_run(connection.calls.all())
    return schemas.ToolsOutput(
        name=connection.name, tools=_names(connection.tools.filter(APPROVED))
    )


def _names(tools: QuerySet[Tool]) -> list[str]:
    return list(tools.values_list("name", flat=True))
