"""Whether a call may run. Asked when it is requested, and again just before it is sent."""

import json
from typing import Any

from django.contrib.auth.models import User
from django.utils.crypto import salted_hmac

from brains.access import role_in
from brains.errors import DomainError, Forbidden, NotFound
from brains.prepared import Prepared, one
from tools.access import Rights, lacking
from tools.calls.arguments import check_arguments
from tools.models import Call, Connection, Tool, ToolRight

_TOOL = Prepared(
    Tool.objects.filter(connection=one("connection", "uuid"), name=one("name", "text"))
)
_WITHHELD = {
    Tool.Status.NEW: "has not been approved. Ask someone with Manage on its group",
    Tool.Status.CHANGED: "has changed, and is withheld until someone with Manage approves that",
    Tool.Status.GONE: "is no longer offered by its server. mcp.discover shows those that are",
}


def check(
    user: User, connection: Connection, name: str, arguments: dict[str, Any], environment: str
) -> Tool:
    group = connection.group
    if not Rights(user, connection.brain).has(ToolRight.USE, group.pk):
        raise Forbidden(lacking(ToolRight.USE, group), audited_on=connection)
    if group.environment not in ("", environment):
        raise Forbidden(
            f"The tools of {group} run only in the environment {group.environment}. Name it as "
            "`environment`, or in the task's scope.",
            audited_on=connection,
        )
    if not (tool := find_tool(connection, name)):
        raise NotFound(f"{connection} has no tool '{name}'. mcp.discover shows its tools.")
    if tool.status != Tool.Status.APPROVED:
        raise Forbidden(f"The tool {name} {_WITHHELD[tool.status]}.", audited_on=connection)
    check_arguments(tool, arguments)
    return tool


def find_tool(connection: Connection, name: str) -> Tool | None:
    return _TOOL.first(connection=connection.pk, name=name)


def objection_to(call: Call, *, listed_digest: str | None = None) -> str:
    """Why a call that was accepted may not run after all, or "" if it may."""
    if call.connection is None:
        return "Its connection has been removed."
    if call.token is None or call.token.revoked_at or role_in(call.user, call.brain) is None:
        return "Its caller's token or role has been revoked."
    if call.runner_id is None and call.connection.runs_on != Connection.SERVICE:
        return "Its runner has been removed."
    call.connection.brain = call.brain
    try:
        tool = check(
            call.user, call.connection, call.tool, json.loads(call.arguments), call.environment
        )
    except DomainError as error:
        return error.message
    if seal_of(call.connection, tool, call.arguments) != call.seal:
        return "The connection or the tool has changed since it was requested. Call it again."
    if listed_digest not in (None, tool.approved_digest):
        return "The server there does not offer this tool as it was approved. Check its version."
    return ""


def seal_of(connection: Connection, tool: Tool, arguments: str) -> str:
    """What a call, and any approval of it, is bound to. Keyed, since arguments can be guessed."""
    bound = json.dumps(
        [str(connection.pk), connection.version, tool.digest, tool.approval, arguments]
    )
    return salted_hmac("recollect.call", bound, algorithm="sha256").hexdigest()
