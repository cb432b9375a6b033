"""Whether a call may run: checked when it is requested, and again just before it is sent."""

import json
from typing import Any

from django.contrib.auth.models import User
from django.utils.crypto import salted_hmac

from brains.access import role_in
from brains.core.errors import DomainError, Forbidden, NotFound
from tools.access import has_right, missing_right_message
from tools.calls.arguments import check_arguments
from tools.models import Call, Connection, Tool, ToolRight

_WITHHELD = {
    Tool.Status.NEW: "has not been approved. Ask someone with Manage on its group",
    Tool.Status.CHANGED: "has changed, and is withheld until someone with Manage approves that",
    Tool.Status.GONE: "is no longer offered by its server. mcp.discover shows those that are",
}


def check_call(
    user: User, connection: Connection, name: str, arguments: dict[str, Any], environment: str
) -> Tool:
    """Return the named tool if the user may call it with these arguments, or else raise."""
    group = connection.group
    if not has_right(user, ToolRight.USE, group.pk):
        raise Forbidden(missing_right_message(ToolRight.USE, group), audited_on=connection)
    if group.environment not in ("", environment):
        raise Forbidden(
            f"The tools of {group} run only in the environment {group.environment}. Name it as "
            "`environment`, or in the task's scope.",
            audited_on=connection,
        )
    if not (tool := connection.tools.filter(name=name).first()):
        raise NotFound(f"{connection} has no tool '{name}'. mcp.discover shows its tools.")
    if tool.status != Tool.Status.APPROVED:
        raise Forbidden(f"The tool {name} {_WITHHELD[tool.status]}.", audited_on=connection)
    check_arguments(tool, arguments)
    return tool


def reason_to_refuse(call: Call, *, listed_digest: str | None = None) -> str:
    """Return why a call that was accepted may no longer run, or "" if it still may."""
    if call.connection is None:
        return "Its connection has been removed."
    if call.token is None or call.token.revoked_at or role_in(call.user, call.brain) is None:
        return "Its caller's token or role has been revoked."
    if call.runner_id is None and call.connection.runs_on != Connection.SERVICE:
        return "Its runner has been removed."
    arguments = json.loads(call.arguments)
    try:
        tool = check_call(call.user, call.connection, call.tool, arguments, call.environment)
    except DomainError as error:
        return error.message
    if sign_call(call.connection, tool, call.arguments) != call.seal:
        return "The connection or the tool has changed since it was requested. Call it again."
    if listed_digest not in (None, tool.approved_digest):
        return "The server there does not offer this tool as it was approved. Check its version."
    return ""


def sign_call(connection: Connection, tool: Tool, arguments: str) -> str:
    """Return a call's `seal`: a digest of everything that it, and any approval, is bound to."""
    bound = [str(connection.pk), connection.version, tool.digest, tool.approval, arguments]
    # Keyed, since arguments can be guessed.
    return salted_hmac("recollect.call", json.dumps(bound), algorithm="sha256").hexdigest()
