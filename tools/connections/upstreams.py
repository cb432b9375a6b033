"""The service's own way to a connection's server."""

from contextlib import AbstractContextManager
from functools import cache
from typing import TYPE_CHECKING

from brains.wakeups import release_connection
from tools.connections.credentials import upstream_of
from tools.models import Connection

if TYPE_CHECKING:
    from recollect_client._upstream.pool import Link, Pool


def link_to(connection: Connection, user_id: int) -> "AbstractContextManager[Link]":
    """Raises `NotSent`. Each user has a session of their own, since a server may keep state."""
    upstream = upstream_of(connection)
    release_connection()
    return _pool().link(f"{connection.pk}:{user_id}", upstream)


@cache
def _pool() -> "Pool":
    # Here, because the SDK takes a second to import, and workers never need it.
    from recollect_client._upstream.pool import Pool

    return Pool()
