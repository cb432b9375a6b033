"""Telling a database that cannot serve from a fault of ours, and not waiting for it twice."""

import threading

import psycopg
from django.db import InterfaceError, InternalError, OperationalError, connection

from brains.errors import Unavailable

_RETRY_SECONDS = 5
_PROBE_SECONDS = 2
# SQLSTATE classes: connection, resources such as the disk, shutdown, and input or output.
# 25006 is a read-only database, as during a failover.
_CANNOT_SERVE = ("08", "53", "57", "58", "25006")

_suspected = threading.Event()


def as_outage(error: BaseException | None) -> Unavailable | None:
    """The refusal that `error` amounts to, if it is the database that failed."""
    if not isinstance(error, OperationalError | InterfaceError | InternalError):
        return None
    state = getattr(error.__cause__, "sqlstate", None)
    if state and not state.startswith(_CANNOT_SERVE):
        return None
    _suspected.set()
    return _refusal()


def ongoing_outage() -> Unavailable | None:
    """After a failure, ask the database directly: the pool would wait for its whole timeout."""
    if not _suspected.is_set():
        return None
    parameters = connection.get_connection_params()
    parameters["connect_timeout"] = _PROBE_SECONDS
    try:
        psycopg.connect(**parameters).close()
    except psycopg.OperationalError:
        return _refusal()
    _suspected.clear()
    if pool := getattr(connection, "pool", None):
        pool.check()  # Or requests would meet its dead connections, and pause after each.
    return None


def _refusal() -> Unavailable:
    return Unavailable(
        "The server's database is unreachable, overloaded, full or read-only.",
        retry_after=_RETRY_SECONDS,
    )
