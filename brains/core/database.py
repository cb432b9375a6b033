"""Waiting for what another request will do, perhaps on another machine, by LISTEN and NOTIFY."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import psycopg
from django.db import connection, transaction
from django_q.brokers.orm import ORM
from django_q.models import OrmQ
from django_q.tasks import async_task

T = TypeVar("T")

_CHANNEL = "recollect"
# A notification is lost while the listener reconnects, and a lease ends without one.
_LOOK_SECONDS = 1

_waiting: dict[threading.Event, str] = {}


def advisory_lock(*name: object) -> None:
    """Make other transactions that take the same name wait, on any machine."""
    _call("pg_advisory_xact_lock", name)


@contextmanager
def try_advisory_lock(*name: object) -> Iterator[bool]:
    """Hold a name across transactions. PostgreSQL frees it as soon as its holder dies."""
    is_free = _call("pg_try_advisory_lock", name)
    try:
        yield is_free
    finally:
        if is_free:
            _call("pg_advisory_unlock", name)


def _call(function: str, name: tuple[object, ...]) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(hashtextextended(%s, 0))", [":".join(map(str, name))])
        return bool(cursor.fetchone()[0])


class _Delayed(ORM):  # type: ignore[misc]
    """Workers take a job once its lock has passed, so a lock in the future is a delay."""

    def __init__(self, until: datetime) -> None:
        super().__init__()
        self.until = until

    def enqueue(self, task: str) -> int:
        return int(OrmQ.objects.create(key=self.list_key, payload=task, lock=self.until).pk)


def enqueue_at(moment: datetime, function: str, *ids: str | int) -> None:
    """Like `async_task`, for later. Django-q2 looks at its own schedules only twice a minute."""
    async_task(function, *ids, broker=_Delayed(moment))


def wake(key: object) -> None:
    """Once the transaction commits."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_notify(%s, %s)", [_CHANNEL, str(key)])
    transaction.on_commit(lambda: _wake_here(str(key)))


def wait_for(key: object, check: Callable[[], T], seconds: float) -> T:
    """Return the first true result of `check`, or its last one when the time is up."""
    deadline, woken = time.monotonic() + seconds, threading.Event()
    _waiting[woken] = str(key)
    try:
        while not (result := check()) and (left := deadline - time.monotonic()) > 0:
            _start_listener()
            release_connection()
            woken.wait(min(left, _LOOK_SECONDS))
            woken.clear()
        return result
    finally:
        del _waiting[woken]


def release_connection() -> None:
    """Hand it back to the pool before a long wait, or slow tools would starve recall."""
    if not connection.in_atomic_block:
        connection.close()


def _wake_here(key: str) -> None:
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
            listener.execute(f"LISTEN {_CHANNEL}")
            for notification in listener.notifies():
                _wake_here(notification.payload)
        time.sleep(_LOOK_SECONDS)
