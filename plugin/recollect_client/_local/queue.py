"""The durable local queue between the hooks and the server. It holds no token."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from recollect_client._local.connections import Connection
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path, open_private
from recollect_client._shared.text import clean_text

_FORMAT_VERSION = 1
_SCHEMA = f"""
    PRAGMA auto_vacuum = FULL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS events (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        connection TEXT NOT NULL,
        url TEXT NOT NULL,
        brain TEXT NOT NULL,
        session TEXT NOT NULL,
        event_id TEXT NOT NULL,
        event TEXT NOT NULL,
        rejection TEXT,
        UNIQUE (connection, event_id)
    );
    CREATE INDEX IF NOT EXISTS waiting ON events (connection, position) WHERE rejection IS NULL;
    PRAGMA user_version = {_FORMAT_VERSION};
    COMMIT;
"""
BATCH_EVENTS = 200
# The server takes 2 MB, and a proxy in front of it often only 1.
BATCH_BYTES = 900_000
_REJECTED_KEPT = 5000
DAMAGED = "Damaged in the queue."


class Batch(NamedTuple):
    """Events of one session, oldest first."""

    session: dict[str, Any]
    events: list[dict[str, Any]]

    @property
    def ids(self) -> list[str]:
        return [event["id"] for event in self.events]

    def part(self, start: int, end: int | None = None) -> "Batch":
        return Batch(self.session, self.events[start:end])


class Backlog(NamedTuple):
    key: str
    url: str
    brain: str


class _Row(NamedTuple):
    session: dict[str, Any]
    event: dict[str, Any]
    size: int


@contextmanager
def open_queue(timeout: float = 10) -> Iterator["Queue"]:
    """Open the queue. `timeout` bounds each wait for another process's write."""
    path = client_path("queue.sqlite3")
    if not os.path.exists(path):
        os.close(open_private(path, os.O_RDWR))
    opened = os.stat(path)
    try:
        database = sqlite3.connect(path, timeout=timeout, isolation_level="IMMEDIATE")
        with closing(database):
            if not _has_schema(database, path):
                database.executescript(_SCHEMA)
            yield Queue(database)
    except sqlite3.Error as error:
        remedy = "Check that the disk has room and is writable."
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            # Another process may have found the same damage, and begun a new queue by now.
            with suppress(FileNotFoundError):
                if os.path.samestat(opened, os.stat(path)):
                    os.replace(path, f"{path}.damaged")
            remedy = f"It was moved to {path}.damaged, and a new one takes its place."
        raise RecollectError("queue", f"Cannot use {path} ({error}). {remedy}") from error


def count_events() -> tuple[int, int]:
    """Return how many events are waiting, and how many were set aside. Write nothing."""
    from pathlib import Path  # Here, since no hook needs it.

    if not (path := Path(client_path("queue.sqlite3"))).exists():
        return 0, 0
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            if not _has_schema(database, str(path)):
                return 0, 0
            query = "SELECT count(*), count(rejection) FROM events"
            total, rejected = database.execute(query).fetchone()
    except sqlite3.Error as error:
        raise RecollectError("queue", f"Cannot read {path} ({error}).") from error
    return total - rejected, rejected


class Queue:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, connection: Connection, session: dict[str, Any], *events: dict[str, Any]) -> None:
        """Queue events in one transaction, since each commit waits for the disk."""
        origin = (connection.key, connection.url, connection.brain, json.dumps(session))
        self._write(
            "INSERT OR IGNORE INTO events (connection, url, brain, session, event_id, event)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            [(*origin, event["id"], json.dumps(event)) for event in events],
        )

    def next_batch(
        self, key: str, skipped_events: Collection[str] = (), skipped_sessions: Collection[str] = ()
    ) -> Batch | None:
        """Return the oldest waiting event, with those of its session that can follow it."""
        rows = self._oldest(key, skipped_events, skipped_sessions)
        if not rows:
            return None
        batch = Batch(rows[0].session, [])
        size = 0
        for row in rows:
            if row.session["id"] != batch.session["id"]:
                continue
            size += row.size
            # A session's description changes with its branch, and order must hold across that.
            if row.session != batch.session or (batch.events and size > BATCH_BYTES):
                break
            batch.events.append(row.event)
        return batch

    def remove(self, key: str, event_ids: Sequence[str]) -> None:
        rows = [(key, event_id) for event_id in event_ids]
        self._write("DELETE FROM events WHERE connection = ? AND event_id = ?", rows)

    def set_aside(self, key: str, reasons: dict[str, str]) -> None:
        """Mark events as rejected, and keep only the newest rejected ones for another try."""
        rows = [(clean_text(reason), key, event_id) for event_id, reason in reasons.items()]
        self._write("UPDATE events SET rejection = ? WHERE connection = ? AND event_id = ?", rows)
        self._write(
            "DELETE FROM events WHERE position IN (SELECT position FROM events"
            " WHERE rejection IS NOT NULL ORDER BY position DESC LIMIT -1 OFFSET ?)",
            [(_REJECTED_KEPT,)],
        )

    def reassign(self, key: str, connection: Connection) -> None:
        statement = "UPDATE OR REPLACE events SET connection = ? WHERE connection = ?"
        self._write(statement, [(connection.key, key)])

    def restore_rejected(self) -> None:
        self._write("UPDATE events SET rejection = NULL", [()])

    def clear(self) -> int:
        return self._write("DELETE FROM events", [()])

    def backlogs(self) -> list[Backlog]:
        rows = self._database.execute(
            "SELECT connection, url, brain FROM events WHERE rejection IS NULL"
            " GROUP BY connection ORDER BY min(position)"
        )
        return [Backlog(*row) for row in rows]

    def rejections(self) -> dict[str, int]:
        """Count the events that were set aside, by reason."""
        query = "SELECT rejection, count(*) FROM events WHERE rejection IS NOT NULL GROUP BY 1"
        return dict(self._database.execute(query))

    def _oldest(
        self, key: str, skipped_events: Collection[str], skipped_sessions: Collection[str]
    ) -> list[_Row]:
        """Read a batch's worth of rows, and set aside those that are damaged."""
        rows, damaged = [], []
        # As bytes, since SQLite's own decoding would fail the whole query for one bad row.
        cursor = self._database.execute(
            "SELECT position, CAST(event_id AS BLOB), CAST(session AS BLOB), CAST(event AS BLOB)"
            " FROM events WHERE connection = ? AND rejection IS NULL ORDER BY position",
            (key,),
        )
        with closing(cursor):
            for position, *columns in cursor:
                if not (row := _parse(*columns)):
                    damaged.append((DAMAGED, position))
                elif not (
                    row.event["id"] in skipped_events or row.session["id"] in skipped_sessions
                ):
                    rows.append(row)
                if len(rows) == BATCH_EVENTS:
                    break
        if damaged:
            self._write("UPDATE events SET rejection = ? WHERE position = ?", damaged)
        return rows

    def _write(self, statement: str, rows: Sequence[tuple[object, ...]]) -> int:
        with self._database:
            return self._database.executemany(statement, rows).rowcount


def _has_schema(database: sqlite3.Connection, path: str) -> bool:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > _FORMAT_VERSION:
        raise RecollectError("queue", f"A newer client wrote {path}. Upgrade this one.")
    return bool(version)


def _parse(event_id: bytes, session_json: bytes, event_json: bytes) -> _Row | None:
    with suppress(ValueError, RecursionError):
        match json.loads(session_json), json.loads(event_json):
            # Under another id it could never be removed, and would be sent for ever.
            case {"id": str()} as session, {"id": str(own)} as event if own == event_id.decode():
                return _Row(session, event, len(event_json))
    return None
