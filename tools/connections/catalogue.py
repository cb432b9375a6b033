"""Record the tools that a connection's server lists, and its health."""

from collections.abc import Mapping
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from brains import audit
from brains.core.database import Lock, advisory_lock
from recollect_client._shared.upstream.model import Json, NotSent, fingerprint
from tools.access import has_right
from tools.connections.accounts import NeedsAccount
from tools.models import Connection, Tool, ToolRight

# Recording every success would add a write to each call.
_HEALTH_PRECISION = timedelta(minutes=1)


def record_tools(connection: Connection, tools: Mapping[str, Json]) -> None:
    """Store a listing. A tool that differs from its approved definition is thereby withheld."""
    if (digests := _digests_of(tools)) != _known_digests(connection):
        _store(connection, tools, digests, is_whole=True)
    record_health(connection)


def record_tools_seen_by(user: User, connection: Connection, tools: Mapping[str, Json]) -> None:
    """Store what a server listed for one user's call.

    A server may list each account differently. So a listing for a user's own account removes no
    tool, and counts only with Manage. Otherwise any user could have a tool withheld from all.
    """
    if not connection.has_own_accounts:
        record_tools(connection, tools)
        return
    digests = _digests_of(tools)
    has_news = not digests.items() <= _known_digests(connection).items()
    if has_news and has_right(user, ToolRight.MANAGE, connection.group_id):
        _store(connection, tools, digests, is_whole=False)
    record_health(connection)


def withdraw_approval(tools: QuerySet[Tool]) -> int:
    """Have the tools wait for approval again."""
    return tools.update(approved_digest="", approved_definition=None)


def withhold(tools: QuerySet[Tool]) -> int:
    """Record a decision against the tools. It holds even if they change, or go and come back."""
    return tools.update(approved_digest="", approved_definition=None, is_withheld=True)


def is_check_due(connection: Connection) -> bool:
    """Say whether to record even a listing that is the same as the one before it."""
    checked_at = connection.checked_at
    is_recent = checked_at and checked_at > timezone.now() - _HEALTH_PRECISION
    return bool(connection.problem or connection.wants_discovery or not is_recent)


def record_health(connection: Connection, problem: str = "") -> None:
    if problem or is_check_due(connection):
        now = timezone.now()
        connection.unless_changed().update(checked_at=now, problem=problem, wants_discovery=False)


def record_failure(connection: Connection, error: NotSent) -> None:
    """Record that the server could not be reached, unless only one user's account is at fault."""
    if not (isinstance(error, NeedsAccount) and connection.has_own_accounts):
        record_health(connection, str(error))


def _digests_of(tools: Mapping[str, Json]) -> dict[str, str]:
    return {name: fingerprint(tool) for name, tool in tools.items() if len(name) <= 200}


def _known_digests(connection: Connection) -> dict[str, str]:
    return dict(connection.tools.filter(Tool.LISTED).values_list("name", "digest"))


@transaction.atomic
def _store(
    connection: Connection, tools: Mapping[str, Json], digests: dict[str, str], *, is_whole: bool
) -> None:
    advisory_lock(Lock.TOOLS, connection.brain_id)
    if not connection.unless_changed().exists():
        return
    if is_whole:
        gone = connection.tools.exclude(name__in=digests)
        gone.filter(approved_digest="", is_withheld=False).delete()
        gone.update(digest="")
    rows = [
        Tool(connection=connection, name=name, definition=tools[name], digest=digest)
        for name, digest in digests.items()
    ]
    key, listed = ["connection", "name"], ["definition", "digest"]
    Tool.objects.bulk_create(rows, update_conflicts=True, unique_fields=key, update_fields=listed)
    audit.record_by_server(connection.brain_id, "connection.discover", connection, tools=len(rows))
