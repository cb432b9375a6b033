"""List and inspect connections."""

from typing import Any
from uuid import UUID

from django.db.models import Count, F, Q, QuerySet

from brains.core.actors import Actor
from brains.core.errors import Forbidden
from brains.core.schemas import Input
from tools.access import find_connection, missing_right_message, rights_by_group
from tools.connections import credentials, schemas
from tools.models import Account, Auth, Connection, Runner, Tool, ToolRight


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
    accounts = connection.accounts.filter(Account.CURRENT).select_related("user")
    if connection.has_own_accounts and ToolRight.MANAGE not in summary.rights:
        accounts = accounts.filter(user=actor.user)
    return schemas.ConnectionDetailOutput(
        **dict(summary),
        url=connection.url or None,
        command=connection.command or None,
        runner_options=connection.runner_options,
        credential=credentials.describe_credential(connection),
        header=connection.header or None,
        scheme=connection.scheme if connection.header else None,
        has_headers=bool(connection.sealed_headers),
        oauth=_describe_oauth(connection) if connection.uses_oauth else None,
        accounts=[_describe_account(each) for each in accounts.order_by("user__username")],
        problem=connection.problem or None,
        timeout_seconds=connection.timeout_seconds,
        calls_per_minute=connection.calls_per_minute,
        tools=list(tools),
    )


def with_tool_counts(connections: QuerySet[Connection]) -> QuerySet[Any]:
    """Annotate `approved_count`, `changed_count`, and `waiting_count` for new and changed tools."""
    listed, pinned = Q(tools__digest__gt=""), Q(tools__digest=F("tools__approved_digest"))
    was_approved = Q(tools__approved_digest__gt="")
    return connections.order_by("name").annotate(
        approved_count=Count("tools", filter=listed & pinned),
        changed_count=Count("tools", filter=listed & was_approved) - F("approved_count"),
        waiting_count=Count("tools", filter=listed & Q(tools__is_withheld=False))
        - F("approved_count"),
    )


def _describe(actor: Actor, connections: QuerySet[Connection]) -> list[schemas.ConnectionOutput]:
    rights, accounts = rights_by_group(actor), _account_states(actor)
    runners = list(actor.brain.runners.select_related("device"))
    return [
        schemas.ConnectionOutput(
            name=connection.name,
            group=connection.group.name,
            environment=connection.group.environment or None,
            runs_on=connection.runs_on,
            auth=connection.auth,
            account=(
                None
                if connection.auth == Auth.CREDENTIAL
                else accounts.get(connection.pk, "missing")
            ),
            health=_health(actor, connection, runners),
            checked_at=connection.checked_at,
            approved=connection.approved_count,
            waiting=connection.waiting_count,
            changed=connection.changed_count,
            rights=rights[connection.group_id],
        )
        for connection in with_tool_counts(connections.select_related("group"))
    ]


def _account_states(actor: Actor) -> dict[UUID, str]:
    """Return the state of each account that the actor's calls go through, by connection."""
    serving = Q(user=actor.user) | Q(connection__auth=Auth.SHARED_OAUTH)
    accounts = Account.objects.filter(Account.CURRENT, serving, connection__brain=actor.brain)
    return dict(accounts.values_list("connection", "state"))


def _health(actor: Actor, connection: Connection, runners: list[Runner]) -> str:
    if _is_offline(actor, connection, runners):
        return "offline"
    if connection.checked_at is None:
        return "unchecked"
    return "failing" if connection.problem else "ok"


def _is_offline(actor: Actor, connection: Connection, runners: list[Runner]) -> bool:
    """Say whether no runner is there for it. Of devices, the actor's own count if there are any."""
    if connection.runs_on == Connection.SERVICE:
        return False
    if connection.runs_on != Connection.DEVICE:
        return not any(each.is_online for each in runners if each.name == connection.runs_on)
    devices = [each for each in runners if not each.name]
    own = [each for each in devices if each.device.user_id == actor.user.pk]
    has_had_one = bool(devices or connection.checked_at)
    return has_had_one and not any(each.is_online for each in own or devices)


def _describe_oauth(connection: Connection) -> schemas.OAuthOutput:
    from tools.connections import oauth

    return schemas.OAuthOutput(
        issuer=connection.issuer or None,
        redirect_uri=oauth.redirect_uri(connection.issuer) if connection.issuer else None,
        client_id=connection.client_id or None,
        scopes=connection.scopes or None,
        private_host=connection.private_host or None,
    )


def _describe_account(account: Account) -> schemas.LinkedAccount:
    return schemas.LinkedAccount(
        user=account.user.username,
        state=account.state,
        in_vault=account.vault_id is not None,
        linked_at=account.created_at,
    )
