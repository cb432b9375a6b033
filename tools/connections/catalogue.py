"""Record the tools that a connection's server lists, and its health."""

from collections.abc import Mapping
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from brains import audit
from brains.core.database import Lock, advisory_lock
from recollect_client._shared.upstream.model import Json, fingerprint
from tools.models import Connection, Tool

# Recording every success would add a write to each call.
_HEALTH_PRECISION = timedelta(minutes=1)


def record_tools(connection: Connection, tools: Mapping[str, Json]) -> None:
    """Store a listing. A tool that differs from its approved definition is thereby withheld."""
    digests = {name: fingerprint(tool) for name, tool in tools.items() if len(name) <= 200}
    if digests != dict(connection.tools.filter(Tool.LISTED).values_list("name", "digest")):
        _store(connection, tools, digests)
    record_health(connection)


def withdraw_approval(tools: QuerySet[Tool]) -> int:
    return tools.update(approved_digest="", approved_definition=None)


def record_health(connection: Connection, problem: str = "") -> None:
    now, checked_at = timezone.now(), connection.checked_at
    is_recent = checked_at and checked_at > now - _HEALTH_PRECISION
    if problem or connection.problem or connection.wants_discovery or not is_recent:
        _at_same_address(connection).update(checked_at=now, problem=problem, wants_discovery=False)


@transaction.atomic
def _store(connection: Connection, tools: Mapping[str, Json], digests: dict[str, str]) -> None:
    advisory_lock(Lock.TOOLS, connection.brain_id)
    if not _at_same_address(connection).exists():
        return
    gone = connection.tools.exclude(name__in=digests)
    gone.filter(approved_digest="").delete()
    gone.update(digest="")
    rows = [
        Tool(connection=connection, name=name, definition=tools[name], digest=digest)
        for name, digest in digests.items()
    ]
    key, listed = ["connection", "name"], ["definition", "digest"]
    Tool.objects.bulk_create(rows, update_conflicts=True, unique_fields=key, update_fields=listed)
    audit.record_by_server(connection.brain_id, "connection.discover", connection, tools=len(rows))


def _at_same_address(connection: Connection) -> QuerySet[Connection]:
    """Select the connection, unless its address has changed since it was loaded."""
    return Connection.objects.filter(pk=connection.pk, version=connection.version)
