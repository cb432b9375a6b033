"""The reads that every call makes, as prepared SQL.

Each call is checked twice and locked twice. The ORM takes several times as long to build these
queries, and PostgreSQL to plan them, as they take to run. `tests/tools/test_queries.py` keeps the
rights that they find the same as those of `tools.access`.
"""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib.auth.models import User
from django.utils import timezone

from brains.access import grants_sql, role_from
from brains.core.sql import columns_of, fetch_prepared, instance_from
from brains.models import Brain
from recollect_client._shared.upstream.model import IDLE_SECONDS
from tools.models import ArgumentRule, Call, Connection, Tool, ToolGroup, ToolRight

_CONNECTION = f"{columns_of(Connection, 'connection')}, {columns_of(ToolGroup, 'tool_group')}"
_STANDING = f"""
    SELECT {_CONNECTION}, {columns_of(Tool, "tool")},
        EXISTS(SELECT FROM tools_argumentrule WHERE connection_id = connection.id) AS has_rules,
        caller.is_active AND EXISTS(
            SELECT FROM (
                SELECT content_object_id, permission_id, expires_at
                FROM tools_usergrant WHERE user_id = %(user)s
                UNION ALL
                SELECT content_object_id, permission_id, expires_at
                FROM tools_teamgrant JOIN auth_user_groups USING (group_id) WHERE user_id = %(user)s
            ) held JOIN auth_permission permission ON permission.id = permission_id
            WHERE content_object_id = tool_group.id AND codename = %(use)s
                AND (expires_at IS NULL OR expires_at > %(now)s)
        ) AS has_use,
        EXISTS(SELECT FROM brains_token WHERE id = %(token)s AND revoked_at IS NULL) AS has_token,
        caller.is_active, caller.is_superuser, brain.owner_id,
        {grants_sql(user="caller.id", brain="brain.id")}
    FROM tools_connection connection
    JOIN tools_toolgroup tool_group ON tool_group.id = connection.group_id
    JOIN brains_brain brain ON brain.id = connection.brain_id
    JOIN auth_user caller ON caller.id = %(user)s
    LEFT JOIN tools_tool tool ON tool.connection_id = connection.id AND tool.name = %(tool)s
    WHERE connection.brain_id = %(brain)s AND connection.name = %(connection)s
"""
_EARLIER_CALLS = """
    SELECT (
        SELECT count(*) FROM tools_call
        WHERE brain_id = %(brain)s AND user_id = %(user)s AND finished_at IS NULL
    ), (
        SELECT count(*) FROM tools_call
        WHERE connection_id = %(connection)s AND user_id = %(user)s AND created_at > %(since)s
    ), (
        SELECT CASE WHEN finished_at IS NULL OR finished_at > %(idle)s THEN session_holder END
        FROM tools_call WHERE connection_id = %(connection)s AND user_id = %(user)s
        ORDER BY created_at DESC LIMIT 1
    )
"""
_LOCK = f"""
    SELECT {columns_of(Call, "call")}, {_CONNECTION}
    FROM tools_call call
    LEFT JOIN tools_connection connection ON connection.id = call.connection_id
    LEFT JOIN tools_toolgroup tool_group ON tool_group.id = connection.group_id
    WHERE call.id = %s FOR NO KEY UPDATE OF call
"""


class Standing(NamedTuple):
    """All that decides whether a user may call one tool of a connection."""

    connection: Connection
    tool: Tool | None
    rules: list[ArgumentRule]
    has_use: bool
    has_role: bool
    has_token: bool


class EarlierCalls(NamedTuple):
    """A user's unfinished calls in a Brain, and their latest calls through one connection."""

    unfinished: int
    in_last_minute: int
    # That of the latest call, unless its session has been closed since.
    session_holder: UUID | None


def find_standing(call: Call) -> Standing | None:
    """Return the standing of a call, saved or not. None means that its connection is missing."""
    parameters = {
        "brain": call.brain_id,
        "user": call.user_id,
        "token": call.token_id,
        "connection": call.connection_name,
        "tool": call.tool,
        "use": ToolRight.USE.codename,
        "now": timezone.now(),
    }
    if not (rows := fetch_prepared(_STANDING, parameters)):
        return None
    row = iter(rows[0])
    connection, tool, has_rules = _connection_from(row), instance_from(Tool, row), next(row)
    rules = list(connection.rules.order_by("created_at")) if has_rules else []
    has_use, has_token, is_active, is_superuser, owner_id, grants = row
    caller = User(pk=call.user_id, is_active=is_active, is_superuser=is_superuser)
    has_role = role_from(caller, Brain(pk=call.brain_id, owner_id=owner_id), grants) is not None
    return Standing(connection, tool if tool.pk else None, rules, has_use, has_role, has_token)


def find_earlier_calls(connection: Connection, user_id: int) -> EarlierCalls:
    parameters = {
        "brain": connection.brain_id,
        "connection": connection.pk,
        "user": user_id,
        "since": timezone.now() - timedelta(minutes=1),
        "idle": timezone.now() - timedelta(seconds=IDLE_SECONDS),
    }
    return EarlierCalls(*fetch_prepared(_EARLIER_CALLS, parameters)[0])


def lock_call(call_id: UUID) -> Call | None:
    """Return a call with its connection and group, and lock it until the transaction ends."""
    if not (rows := fetch_prepared(_LOCK, [call_id])):
        return None
    row = iter(rows[0])
    call = instance_from(Call, row)
    if call.connection_id:
        call.connection = _connection_from(row)
    return call


def _connection_from(row: Iterator[Any]) -> Connection:
    connection = instance_from(Connection, row)
    connection.group = instance_from(ToolGroup, row)
    return connection
