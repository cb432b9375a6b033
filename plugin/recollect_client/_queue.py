"""The durable local queue between the hooks and the server. It holds no token."""

# Not `sqlite3`, which also loads `datetime` for its adapters.
import _sqlite3 as sqlite3
import contextlib
import os
from collections.abc import Iterator, Sequence

from recollect_client import _quick_json as json
from recollect_client._connections import Connection
from recollect_client._errors import RecollectError
from recollect_client._files import client_path, open_private
from recollect_client._typing import Any, NamedTuple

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


class Batch(NamedTuple):
    """Events of one session, oldest first."""

    session: dict[str, Any]
    events: list[dict[str, Any]]


class Backlog(NamedTuple):
    key: str
    url: str
    brain: str


class Queue:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, connection: Connection, session: dict[str, Any], event: dict[str, Any]) -> None:
        origin = (connection.key, connection.url, connection.brain, json.dumps(session))
        self._write(
            "INSERT OR IGNORE INTO events (connection, url, brain, session, event_id, event)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            [(*origin, event["id"], json.dumps(event))],
        )

    def next_batch(self, key: str) -> Batch | None:
        """Return the oldest waiting event, with those of its session that can follow it."""
        rows = self._database.execute(
            "SELECT session, event FROM events WHERE connection = ? AND rejection IS NULL"
            " ORDER BY position LIMIT ?",
            (key, BATCH_EVENTS),
        ).fetchall()
        if not rows:
            return None
        batch = Batch(json.loads(rows[0][0]), [])
        size = 0
        for session_json, event_json in rows:
            session = json.loads(session_json)
            if session["id"] != batch.session["id"]:
                continue
            size += len(event_json)
            # A session's description changes with its branch, and order must hold across that.
            if session != batch.session or (batch.events and size > BATCH_BYTES):
                break
            batch.events.append(json.loads(event_json))
        return batch

    def remove(self, key: str, event_ids: Sequence[str]) -> None:
        self._write(
            "DELETE FROM events WHERE connection = ? AND event_id = ?",
            [(key, event_id) for event_id in event_ids],
        )

    def set_aside(self, key: str, reasons: dict[str, str]) -> None:
        """Take rejected events out of the line, and keep the newest for another try."""
        self._write(
            "UPDATE events SET rejection = ? WHERE connection = ? AND event_id = ?",
            [(reason, key, event_id) for event_id, reason in reasons.items()],
        )
        self._write(
            "DELETE FROM events WHERE position IN (SELECT position FROM events"
            " WHERE rejection IS NOT NULL ORDER BY position DESC LIMIT -1 OFFSET ?)",
            [(_REJECTED_KEPT,)],
        )

    def reassign(self, key: str, connection: Connection) -> None:
        self._write(
            "UPDATE OR REPLACE events SET connection = ? WHERE connection = ?",
            [(connection.key, key)],
        )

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
        return dict(
            self._database.execute(
                "SELECT rejection, count(*) FROM events WHERE rejection IS NOT NULL GROUP BY 1"
            )
        )

    def _write(self, statement: str, rows: Sequence[tuple[object, ...]]) -> int:
        with self._database:
            return self._database.executemany(statement, rows).rowcount


@contextlib.contextmanager
def open_queue(timeout: float = 10) -> Iterator[Queue]:
    """Open the queue. `timeout` bounds each wait for another process's write."""
    path = client_path("queue.sqlite3")
    try:
        with contextlib.closing(_connect(path, timeout)) as database:
            yield Queue(database)
    except sqlite3.Error as error:
        remedy = "Check that the disk has room and is writable."
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            os.replace(path, f"{path}.damaged")
            remedy = f"It was moved to {path}.damaged, and a new one takes its place."
        raise RecollectError("queue", f"Cannot use {path} ({error}). {remedy}") from error


def count_events() -> tuple[int, int]:
    """How many are waiting, and how many were set aside. It writes nothing."""
    from pathlib import Path

    if not (path := Path(client_path("queue.sqlite3"))).exists():
        return 0, 0
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            total, rejected = database.execute(
                "SELECT count(*), count(rejection) FROM events"
            ).fetchone()
    except sqlite3.Error as error:
        raise RecollectError("queue", f"Cannot read {path} ({error}).") from error
    return total - rejected, rejected


def _connect(path: str, timeout: float) -> sqlite3.Connection:
    if not os.path.exists(path):
        os.close(open_private(path, os.O_RDWR))
    database = sqlite3.connect(path, timeout=timeout, isolation_level="IMMEDIATE")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > _FORMAT_VERSION:
        database.close()
        raise RecollectError("queue", f"A newer client wrote {path}. Upgrade this one.")
    if version == 0:
        database.executescript(_SCHEMA)
    return database
