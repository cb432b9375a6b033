"""Coordinating processes through PostgreSQL: advisory locks, delayed jobs and wake-ups."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import Any, TypeVar

import psycopg
from django.db import connection, transaction
from django_q.brokers.orm import ORM
from django_q.models import OrmQ
from django_q.tasks import async_task

from brains.core.poolers import is_direct

T = TypeVar("T")

_CHANNEL = "recollect"
# Waiters also poll: a notification is lost while the listener reconnects, and a lease sends none.
_POLL_SECONDS = 1
# With no listener, as behind a pooler, only polling tells of what other processes did.
_DEAF_POLL_SECONDS = 0.25

_waiting: dict[threading.Event, str] = {}
_is_listening = threading.Event()


class Lock(StrEnum):
    """Names of advisory locks and leases."""

    ADDRESSES = "addresses"
    ADMIN = "admin"
    CALLS = "calls"
    CLAIMS = "claims"
    EMBEDDING_VERSION = "embedding_version"
    ENDPOINT = "endpoint"
    GRAPH = "graph"
    IDENTITIES = "identities"
    IMPORT = "import"
    INVITATION = "invitation"
    MODEL = "model"
    NOTES_FROM = "notes from"
    NOTES_TO = "notes to"
    OFFBOARDING = "offboarding"
    OWNER = "owner"
    PAIRING = "pairing"
    PROVIDERS = "providers"
    RATE = "rate"
    REPOSITORIES = "repositories"
    ROLES = "roles"
    RUNNERS = "runners"
    SESSION = "session"
    SKILLS = "skills"
    SOURCE = "source"
    TERM_COUNTS = "term_counts"
    TOOLS = "tools"
    TREE = "tree"
    WIKI = "wiki"


def advisory_lock(lock: Lock, *keys: object) -> None:
    """Hold a lock until the transaction ends. Others that ask for it wait, on any machine."""
    name = ":".join(map(str, [lock, *keys]))
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


def enqueue_at(moment: datetime, function: str, *ids: str | int) -> None:
    """Queue a job for later. Django-q2's own schedules are checked only twice a minute."""
    async_task(function, *ids, broker=_DelayingBroker(moment))


class _DelayingBroker(ORM):  # type: ignore[misc]
    """Queues a job with its lock in the future. Workers take it once that time has passed."""

    def __init__(self, until: datetime) -> None:
        super().__init__()
        self.until = until

    def enqueue(self, task: str) -> int:
        return int(OrmQ.objects.create(key=self.list_key, payload=task, lock=self.until).pk)


def wake(key: object) -> None:
    """Wake whoever is in `wait_for(key)`, on any machine, once the transaction commits."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_notify(%s, %s)", [_CHANNEL, str(key)])
    transaction.on_commit(lambda: _wake_local_waiters(str(key)))


def wait_for(key: object, check: Callable[[], T], seconds: float) -> T:
    """Return the first true result of `check`, or its last one when the time is up."""
    deadline, woken = time.monotonic() + seconds, threading.Event()
    _waiting[woken] = str(key)
    try:
        while not (result := check()) and (left := deadline - time.monotonic()) > 0:
            _start_listener()
            release_connection()
            woken.wait(min(left, _POLL_SECONDS if _is_listening.is_set() else _DEAF_POLL_SECONDS))
            woken.clear()
        return result
    finally:
        del _waiting[woken]


def release_connection() -> None:
    """Return the connection to the pool before a long wait, so that others can use it."""
    if not connection.in_atomic_block:
        connection.close()


def _wake_local_waiters(key: str) -> None:
    for woken, awaited in _waiting.copy().items():
        if awaited == key:
            woken.set()


@cache
def _start_listener() -> None:
    parameters = connection.get_connection_params()
    threading.Thread(target=_listen, args=[parameters], name="wakeups", daemon=True).start()


def _listen(parameters: dict[str, Any]) -> None:
    while True:
        with suppress(psycopg.Error), psycopg.connect(**parameters, autocommit=True) as listener:
            if not is_direct(listener):
                return
            listener.execute(f"LISTEN {_CHANNEL}")
            _is_listening.set()
            for notification in listener.notifies():
                _wake_local_waiters(notification.payload)
        _is_listening.clear()
        time.sleep(_POLL_SECONDS)
