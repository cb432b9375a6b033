"""The data folder's embedded database, and the checks on any database at start."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from config import env
from config.launcher.cluster import DATABASE, PORT, USER, Account, Cluster
from config.launcher.errors import LaunchError, first_line
from config.launcher.home import read_record, server_home, write_record
from recollect_client._shared.files import file_lock

if TYPE_CHECKING:  # psycopg is slow to import, and `recollect status` does not need it.
    import psycopg
    from django.db.backends.base.base import BaseDatabaseWrapper

_SYSTEM_FOLDER = Path("/var/lib/recollect")
POINTER = "database.json"
_DEFAULT_FOLDER = "postgres"
_CONTROL_LOCK = "database-control.lock"
_USERS_LOCK = "database-users.lock"
# A socket's whole path must fit in about 100 bytes, and PostgreSQL reads the folder as a list.
_FIT_FOR_A_SOCKET = re.compile(r"[\w./-]{1,80}", re.ASCII)
_CONNECT_SECONDS = 10
_OLDEST_PGVECTOR = "0.8"  # The first with hnsw.iterative_scan.


@dataclass(frozen=True)
class _Pointer:
    """Where the embedded database lives."""

    id: str  # Random, so that a data folder made anew never meets its predecessor's database.
    folder: str  # Absolute, or relative to the data folder.
    used_by: str | None = None  # The data folder that last started it.


def embedded_database_settings() -> dict[str, str]:
    """Return the connection's part of Django's DATABASES. This starts nothing."""
    socket_folder = embedded_cluster(server_home()).socket_folder
    return {"NAME": DATABASE, "USER": USER, "HOST": str(socket_folder), "PORT": PORT}


def has_embedded_database(home: Path) -> bool:
    """Return whether the data folder holds or names one. This makes nothing."""
    return (home / POINTER).exists() or (home / _DEFAULT_FOLDER).exists()


def embedded_cluster(home: Path) -> Cluster:
    pointer = _pointer(home)
    folder = home / pointer.folder
    socket_folder = folder / "socket"
    if not _FIT_FOR_A_SOCKET.fullmatch(str(socket_folder)):
        # Not TMPDIR: it may be long too, and every process must arrive at the same place.
        digest = hashlib.sha256(os.fsencode(folder / pointer.id)).hexdigest()
        socket_folder = Path(f"/tmp/recollect-{digest[:16]}")
    return Cluster(folder, socket_folder)


@contextmanager
def embedded_database(home: Path) -> Iterator[psutil.Process]:
    """Keep the database running for the length of the block, and yield its main process.

    Every user holds a shared lock, and the last to leave stops the server. A user that is killed
    loses its lock, so the next one takes the server over.
    """
    with ExitStack() as stack:
        stack.callback(stop_unused_database, home)
        with file_lock(home / _CONTROL_LOCK):
            stack.enter_context(file_lock(home / _USERS_LOCK, shared=True))
            postmaster = _start(home)
        yield postmaster


def stop_unused_database(home: Path) -> None:
    pointer = _read_pointer(home)
    if pointer is None or _is_copy(home, pointer):
        return
    with file_lock(home / _CONTROL_LOCK), file_lock(home / _USERS_LOCK, blocking=False) as unused:
        if unused:
            embedded_cluster(home).stop()


def _start(home: Path) -> psutil.Process:
    pointer, cluster = _pointer(home), embedded_cluster(home)
    if _is_copy(home, pointer):
        raise LaunchError(
            f"{home} is a copy of {pointer.used_by}, which owns the database in "
            f"{cluster.folder}. Use the original, or delete {home / POINTER} to start empty."
        )
    if pointer.used_by and not cluster.exists():
        raise LaunchError(
            f"The database is missing from {cluster.folder}. "
            f"Restore that folder, or delete {home / POINTER} to start empty."
        )
    postmaster = cluster.start()
    if pointer.used_by != str(home):
        write_record(home / POINTER, asdict(replace(pointer, used_by=str(home))))
    return postmaster


def _is_copy(home: Path, pointer: _Pointer) -> bool:
    """Return whether another data folder still uses this outside database.

    A folder that was moved, not copied, takes its database along.
    """
    if pointer.used_by in (None, str(home)) or not Path(pointer.folder).is_absolute():
        return False
    original = _read_pointer(Path(str(pointer.used_by)))
    return original is not None and original.id == pointer.id


def _read_pointer(home: Path) -> _Pointer | None:
    fields = read_record(home / POINTER)
    return None if fields is None else _Pointer(**fields)


def _pointer(home: Path) -> _Pointer:
    """Read where the database lives, and decide it if nobody has yet."""
    while (pointer := _read_pointer(home)) is None:
        identifier, inside = secrets.token_hex(8), home / _DEFAULT_FOLDER
        stays_inside = inside.exists() or Account.for_data(inside / "data").can_reach(home)
        folder = inside.name if stays_inside else str(_SYSTEM_FOLDER / identifier)
        write_record(home / POINTER, asdict(_Pointer(identifier, folder)), keep_existing=True)
    return pointer


def check_database(connection: "BaseDatabaseWrapper") -> None:
    """Make sure that the database answers, and that migrations will find pgvector in it."""
    import psycopg

    with connect(connection.get_connection_params()) as database:
        try:
            # Of several machines that create it at once, all but one would fail.
            database.execute("SELECT pg_advisory_xact_lock(hashtextextended('pgvector', 0))")
            database.execute("CREATE EXTENSION IF NOT EXISTS vector")
        except psycopg.Error as error:
            raise LaunchError(
                f"The database lacks pgvector: {first_line(error)}. Install pgvector on its "
                "server, and have a superuser run `CREATE EXTENSION vector` in this database."
            ) from None


def check_pgvector_version(connection: "BaseDatabaseWrapper") -> None:
    """Refuse a pgvector that is too old to search with. Call `check_database` first."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT installed_version, default_version FROM pg_available_extensions "
            "WHERE name = 'vector'"
        )
        installed, available = cursor.fetchone()
    if not _is_too_old(installed):
        return
    update = "run `ALTER EXTENSION vector UPDATE` in this database."
    if _is_too_old(available):
        remedy = f"Upgrade pgvector on its server, then have a superuser {update}"
    else:
        remedy = f"Its server has {available}, so have a superuser {update}"
    raise LaunchError(
        f"The database has pgvector {installed}, and Recollect needs {_OLDEST_PGVECTOR} or newer. "
        f"{remedy}"
    )


def _is_too_old(pgvector: str) -> bool:
    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"[0-9]+", version)]

    return numbers(pgvector) < numbers(_OLDEST_PGVECTOR)


def connection_limit(connection: "BaseDatabaseWrapper") -> int:
    """Return how many connections PostgreSQL allows this user to this database."""
    with connection.cursor() as cursor:
        cursor.execute("""
            SELECT least(
                current_setting('max_connections')::int,
                (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user),
                (SELECT nullif(datconnlimit, -1) FROM pg_database
                    WHERE datname = current_database())
            )
        """)
        return int(cursor.fetchone()[0])


def connect(parameters: dict[str, Any]) -> "psycopg.Connection[Any]":
    import psycopg

    try:
        return psycopg.connect(**{"connect_timeout": _CONNECT_SECONDS, **parameters})
    except psycopg.Error as error:
        # libpq names the host, user and database in its messages, and never the password.
        cause = first_line(error).removeprefix("connection failed: ")
        raise LaunchError(
            f"Cannot connect to the database: {cause}. "
            "Check DATABASE_URL, and that PostgreSQL is running."
        ) from None


def connection_parameters() -> dict[str, str]:
    """Return the arguments for `connect`, without loading Django's settings."""
    if url := env.database_url():
        return {"conninfo": url}
    socket_folder = embedded_cluster(server_home()).socket_folder
    return {"dbname": DATABASE, "user": USER, "host": str(socket_folder), "port": PORT}
