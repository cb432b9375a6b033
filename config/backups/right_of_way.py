"""A restore holds every table, so a session that holds anything it needs could only deadlock."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from django.db import connection

from config.backups.schema import run

_LOOK_SECONDS = 0.2  # Two looks take less than the second after which a deadlock is declared.
_BLOCKERS = (
    "SELECT pid FROM pg_stat_activity WHERE pid = ANY(pg_blocking_pids(%s)) "
    "AND backend_type = 'client backend'"
)


@contextmanager
def right_of_way() -> Iterator[None]:
    """End the sessions that keep ours waiting. What they were writing is about to be replaced."""
    [(ours,)] = run("SELECT pg_backend_pid()")
    done = threading.Event()
    with (
        connection.wrap_database_errors,
        psycopg.connect(**connection.get_connection_params(), autocommit=True) as other,
    ):

        def watch() -> None:
            before: set[int] = set()
            while not done.wait(_LOOK_SECONDS):
                # We may not end another role's session, and then wait for it.
                with suppress(psycopg.Error):
                    blockers = {pid for (pid,) in other.execute(_BLOCKERS, [ours])}
                    for pid in blockers & before:
                        other.execute("SELECT pg_terminate_backend(%s)", [pid])
                    before = blockers

        watcher = threading.Thread(target=watch, name="right-of-way", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
