"""Create, change and delete connections, and approve their tools."""

from django.db.models import F, QuerySet
from pydantic import Field, InstanceOf

from brains import audit
from brains.core.actors import Actor, Right
from brains.core.database import Lock, advisory_lock, release_connection
from brains.core.errors import Forbidden, Invalid, NotFound, StateConflict, invalid_argument
from recollect_client._shared.upstream import transport
from recollect_client._shared.upstream.model import Json, NotSent
from tools.access import access_managed_connection, require_right
from tools.calls.lifecycle import refuse_disallowed_calls
from tools.calls.vectors import request_embedding
from tools.connections import accounts, catalogue, credentials, discovery, schemas
from tools.groups.services import add_group
from tools.models import Auth, Call, Connection, Tool, ToolGroup, ToolRight


class _ProbedInput(schemas.CreateConnectionInput):
    """The request, and what `probe_new` found, which stays out of its fingerprint."""

    probed: InstanceOf[Connection] = Field(exclude=True)
    listed: dict[str, Json] | None = Field(exclude=True)


def check_new(actor: Actor, payload: schemas.CreateConnectionInput) -> Connection:
    """Return the connection that the actor may create, unsaved. This asks the DNS."""
    _existing_group(actor, payload)
    connection = _build(actor, payload)
    if connection.runs_on == Connection.SERVICE:
        _refuse_private(actor, connection)
    return connection


def probe_new(actor: Actor, payload: schemas.CreateConnectionInput) -> _ProbedInput | None:
    """List the server's tools before anything is stored, so a wrong address leaves no rows."""
    if actor.brain.connections.filter(name=payload.name).exists():
        return None  # A retry, or a conflict that `create` reports.
    connection = check_new(actor, payload)
    if connection.runs_on != Connection.SERVICE:
        return None
    try:
        listed = discovery.list_tools(actor, connection)
    except NotSent as error:
        raise Invalid(f"{connection} was not added. {error}") from None
    connection.wants_discovery = False
    return _ProbedInput.model_construct(
        payload.model_fields_set, **dict(payload), probed=connection, listed=listed
    )


def create(actor: Actor, payload: schemas.CreateConnectionInput) -> schemas.ToolsOutput:
    if isinstance(payload, _ProbedInput):
        connection, listed = payload.probed, payload.listed
    else:
        connection, listed = _build(actor, payload), None
    advisory_lock(Lock.TOOLS, actor.brain.pk)
    name, environment = payload.group or payload.name, payload.environment or ""
    connection.group = _existing_group(actor, payload) or add_group(actor, name, environment)
    connection.save(force_insert=True)
    is_private = bool(connection.private_hosts)
    audit.record(actor, "connection.create", connection, private=is_private, auth=connection.auth)
    if listed is not None:
        catalogue.record_tools(connection, listed)
    return schemas.ToolsOutput(name=connection.name, tools=[], checked=listed is not None)


def check_new_address(actor: Actor, payload: schemas.UpdateConnectionInput) -> None:
    """Refuse a move to a private address, before the transaction since that asks the DNS."""
    connection = access_managed_connection(actor, payload.name)
    if _set_address(actor, connection, payload) and connection.runs_on == Connection.SERVICE:
        _refuse_private(actor, connection)


def update(actor: Actor, payload: schemas.UpdateConnectionInput) -> schemas.ToolsOutput:
    connection = _lock(actor, payload.name)
    former_auth, recipient = connection.auth, _recipient_of_accounts(connection)
    has_moved = _set_address(actor, connection, payload)
    sets_credential = bool(credentials.SIGN_IN_FIELDS & payload.model_fields_set)
    if has_moved or sets_credential or payload.runner_options is not None:
        actor.require(Right.MANAGE)
    warnings = _leave_address(connection, payload) if has_moved else []
    _apply_settings(actor, connection, payload)
    if has_moved or recipient != _recipient_of_accounts(connection):
        connection.version += 1
        if accounts.end_accounts(actor.user, connection.accounts.all()):
            warnings.append("Its accounts were unlinked, and must be linked again.")
    connection.wants_discovery |= has_moved or sets_credential
    connection.save()
    details = audit.changes({"auth": former_auth}, {"auth": connection.auth})
    details |= {"moved": has_moved, "credential": sets_credential}
    audit.record(actor, "connection.update", connection, **details)
    refuse_disallowed_calls(connection.calls.all())
    return schemas.ToolsOutput(name=connection.name, tools=[], warnings=warnings)


def _recipient_of_accounts(connection: Connection) -> tuple[str, ...]:
    """Return all beside the address that decides who gets users' tokens and keys.

    A server may route by a header, so a change of headers counts too.
    """
    if connection.auth == Auth.CREDENTIAL:
        return (connection.auth,)
    headers = (connection.header, connection.sealed_headers)
    return (connection.auth, connection.client_id, *headers)


def _leave_address(connection: Connection, payload: schemas.UpdateConnectionInput) -> list[str]:
    """Drop what belonged to the former address, and return a warning about each loss."""
    warnings = []
    had_secret = credentials.describe_credential(connection) or connection.sealed_headers
    if had_secret and not (payload.credential or payload.oauth or payload.headers):
        warnings.append("Its address changed, so its credential was dropped. Give it again.")
    # Otherwise whoever may edit the address could have the secret sent to themselves.
    credentials.drop_secrets(connection)
    if catalogue.withdraw_approval(connection.tools.exclude(approved_digest="")):
        warnings.append("Its address changed, so its tools need approving again.")
    connection.checked_at, connection.problem, connection.runner_options = None, "", []
    return warnings


def refresh(actor: Actor, payload: schemas.ConnectionInput) -> schemas.ToolsOutput:
    connection = access_managed_connection(actor, payload.name)
    # A server that has forgotten its client says so only to the user's browser. Registering anew
    # mends that, and harms no account, since each keeps the client that it was linked with.
    connection.unless_changed().update(wants_discovery=True, sealed_registration="")
    return schemas.ToolsOutput(name=connection.name, tools=[])


def approve(actor: Actor, payload: schemas.ApproveInput) -> schemas.ToolsOutput:
    connection = _lock(actor, payload.name)
    tools, warnings = _chosen(connection.tools.filter(Tool.LISTED), payload.tools), []
    withheld = _names(tools.filter(is_withheld=True))
    # If all are withheld, approving all can only mean them.
    if payload.tools is None and 0 < len(withheld) < tools.count():
        tools = tools.exclude(name__in=withheld)
        warnings.append(f"Still withheld, until you approve them by name: {', '.join(withheld)}.")
    for tool in tools:
        if payload.digests.get(tool.name, tool.digest) != tool.digest:
            raise StateConflict(f"{tool} has changed again since you looked. Read it once more.")
    tools.update(
        approved_digest=F("digest"), approved_definition=F("definition"), is_withheld=False
    )
    if payload.approval:
        tools.update(approval=payload.approval)
    for tool in tools.all():
        details = {"digest": tool.digest, "approval": tool.approval}
        audit.record(actor, "connection.approve", connection, tool=tool.pk, **details)
    request_embedding()
    return _after_approval_change(connection).model_copy(update={"warnings": warnings})


def withhold(actor: Actor, payload: schemas.WithholdInput) -> schemas.ToolsOutput:
    connection = _lock(actor, payload.name)
    count = catalogue.withhold(_chosen(connection.tools.all(), payload.tools))
    audit.record(actor, "connection.withhold", connection, tools=count)
    return _after_approval_change(connection)


def delete(actor: Actor, payload: schemas.ConnectionInput) -> schemas.ToolsOutput:
    """Delete the connection, and refuse its unsent calls. All its calls stay in the log."""
    connection = _lock(actor, payload.name)
    calls = list(connection.calls.filter(state__in=Call.UNSENT).values_list("pk", flat=True))
    accounts.end_accounts(actor.user, connection.accounts.all())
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
    _apply_settings(actor, connection, payload)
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
            raise invalid_argument(
                "runs_on", "The service starts no commands. Run it on a device or a runner."
            )
        connection.allows_private = actor.user.is_superuser and transport.is_private(connection.url)
    elif place != Connection.DEVICE and not actor.brain.runners.filter(name=place).exists():
        raise NotFound(
            f"There is no runner '{place}'. Start `recollect runner --name {place}` first."
        )
    return True


def _refuse_private(actor: Actor, connection: Connection) -> None:
    release_connection()
    if not actor.user.is_superuser and transport.is_private(connection.url):
        raise Forbidden(transport.NEEDS_ADMINISTRATOR)


def _apply_settings(
    actor: Actor, connection: Connection, payload: schemas.UpdateConnectionInput
) -> None:
    credentials.set_sign_in(actor, connection, payload)
    if payload.runner_options is not None:
        connection.runner_options = payload.runner_options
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
