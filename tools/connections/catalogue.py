"""What a connection's server offers, as it was seen last."""

from collections.abc import Mapping
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from brains import audit
from brains.core.database import advisory_lock
from brains.core.prepared import Prepared, one
from recollect_client._shared.upstream.model import Json, fingerprint
from tools.models import Connection, Tool

# Recording every success would add a write to each call.
_HEALTH_PRECISION = timedelta(minutes=1)
_LISTED = Prepared(
    Tool.objects.filter(connection=one("connection", "uuid"))
    .exclude(digest="")
    .values_list("name", "digest")
)


def digests_of(tools: Mapping[str, Json]) -> dict[str, str]:
    return {name: fingerprint(definition) for name, definition in tools.items() if len(name) <= 200}


def record_tools(connection: Connection, tools: Mapping[str, Json]) -> None:
    """A tool that differs from its approved definition is withheld from now on."""
    digests = digests_of(tools)
    if digests != dict(_LISTED.rows(connection=connection.pk)):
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
    advisory_lock("tools", connection.brain_id)
    if not _at_same_address(connection).exists():
        return
    gone = connection.tools.exclude(name__in=digests)
    gone.filter(approved_digest="").delete()
    gone.update(digest="")
    Tool.objects.bulk_create(
        [
            Tool(connection=connection, name=name, definition=tools[name], digest=digest)
            for name, digest in digests.items()
        ],
        update_conflicts=True,
        unique_fields=["connection", "name"],
        update_fields=["definition", "digest"],
    )
    audit.record_by_server(
        connection.brain_id, "connection.discover", connection, tools=len(digests)
    )


def _at_same_address(connection: Connection) -> QuerySet[Connection]:
    return Connection.objects.filter(pk=connection.pk, version=connection.version)
