"""Tells a direct connection to PostgreSQL from one through a pooler, such as PgBouncer.

A pooler may run each transaction in another session, so nothing can be left in one: no prepared
statement, cursor, lock, setting or LISTEN.
"""

from typing import Any
from weakref import WeakKeyDictionary

import psycopg

_known: WeakKeyDictionary[psycopg.Connection[Any], bool] = WeakKeyDictionary()


def is_direct(connection: psycopg.Connection[Any]) -> bool:
    """Return whether the connection has a session of its own. Only the first call makes a query."""
    if connection not in _known:
        # A pooler greets its client with a process id of its own invention.
        found = connection.execute("SELECT pg_backend_pid()", prepare=False).fetchone()
        _known[connection] = found == (connection.info.backend_pid,)
    return _known[connection]
