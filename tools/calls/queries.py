"""The reads that every call makes, as prepared SQL.

Each call is checked twice and locked twice. The ORM takes several times as long to build these
queries, and PostgreSQL to plan them, as they take to run. `tests/tools/test_queries.py` keeps the
rights that they find the same as those of `tools.access` and `brains.access`.
"""

from datetime import timedelta
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model
from django.utils import timezone

from brains.models import Role
from memory.search.sql import fetch
from recollect_client._shared.upstream.model import IDLE_SECONDS
from tools.models import ArgumentRule, Call, Connection, Tool, ToolGroup, ToolRight

ModelT = TypeVar("ModelT", bound=Model)

_STANDING = """
    WITH teams AS (SELECT group_id FROM auth_user_groups WHERE user_id = %(user)s)
    SELECT to_json(connection) AS connection, to_json(tool_group) AS tool_group,
        to_json(tool) AS tool,
        ARRAY(
            SELECT to_json(rule) FROM tools_argumentrule rule
            WHERE connection_id = connection.id ORDER BY created_at
        ) AS rules,
        caller.is_active AND EXISTS(
            SELECT FROM (
                SELECT content_object_id, permission_id, expires_at
                FROM tools_usergrant WHERE user_id = %(user)s
                UNION ALL
                SELECT content_object_id, permission_id, expires_at
                FROM tools_teamgrant JOIN teams USING (group_id)
            ) held JOIN auth_permission permission ON permission.id = permission_id
            WHERE content_object_id = tool_group.id AND codename = %(use)s
                AND (expires_at IS NULL OR expires_at > %(now)s)
        ) AS has_use,
        caller.is_active AND COALESCE(brain.owner_id = caller.id, caller.is_superuser OR EXISTS(
            SELECT FROM (
                SELECT content_object_id, permission_id
                FROM brains_userrole WHERE user_id = %(user)s
                UNION ALL
                SELECT content_object_id, permission_id
                FROM brains_grouprole JOIN teams USING (group_id)
            ) held JOIN auth_permission permission ON permission.id = permission_id
            WHERE content_object_id = brain.id AND codename = ANY(%(roles)s)
        )) AS has_role,
        EXISTS(SELECT FROM brains_token WHERE id = %(token)s AND revoked_at IS NULL) AS has_token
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
_LOCK = """
    SELECT to_json(call) AS call, to_json(connection) AS connection,
        to_json(tool_group) AS tool_group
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
        "roles": [role.codename for role in Role],
        "now": timezone.now(),
    }
    if not (rows := fetch(_STANDING, parameters, named=True)):
        return None
    (row,) = rows
    tool = row.tool and _instance(Tool, row.tool)
    rules = [_instance(ArgumentRule, rule) for rule in row.rules]
    return Standing(_connection_in(row), tool, rules, row.has_use, row.has_role, row.has_token)


def find_earlier_calls(connection: Connection, user_id: int) -> EarlierCalls:
    parameters = {
        "brain": connection.brain_id,
        "connection": connection.pk,
        "user": user_id,
        "since": timezone.now() - timedelta(minutes=1),
        "idle": timezone.now() - timedelta(seconds=IDLE_SECONDS),
    }
    return EarlierCalls(*fetch(_EARLIER_CALLS, parameters)[0])


def lock_call(call_id: UUID) -> Call | None:
    """Return a call with its connection and group, and lock it until the transaction ends."""
    if not (rows := fetch(_LOCK, [call_id], named=True)):
        return None
    (row,) = rows
    call = _instance(Call, row.call)
    call.connection = row.connection and _connection_in(row)
    return call


def _connection_in(row: Any) -> Connection:
    connection = _instance(Connection, row.connection)
    connection.group = _instance(ToolGroup, row.tool_group)
    return connection


def _instance(model: type[ModelT], columns: dict[str, Any]) -> ModelT:
    """Make a model's instance of a whole row, as `to_json` gives it."""
    fields = model._meta.concrete_fields
    values = [field.to_python(columns[field.attname]) for field in fields]
    return model.from_db(DEFAULT_DB_ALIAS, [field.attname for field in fields], values)
