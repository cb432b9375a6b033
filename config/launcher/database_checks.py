"""Checks that turn a bad DATABASE_URL into one clear line, which never holds its password."""

import os
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from config.launcher.errors import LaunchError

if TYPE_CHECKING:
    import psycopg
    from django.db.backends.base.base import BaseDatabaseWrapper

_CONNECT_SECONDS = 10


def check_database_url() -> None:
    """Call this before settings load: a parser's traceback may quote parts of the password."""
    url = os.environ.get("DATABASE_URL")
    if url and not _is_postgres_url(url):
        raise LaunchError(
            "DATABASE_URL is not a PostgreSQL URL. Write it as "
            "postgresql://USER:PASSWORD@HOST:PORT/NAME, with special characters percent-encoded."
        )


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
                f"The database lacks pgvector: {_first_line(error)}. Install pgvector on its "
                "server, and have a superuser run `CREATE EXTENSION vector` in this database."
            ) from None


def connect(parameters: dict[str, Any]) -> "psycopg.Connection[Any]":
    import psycopg

    try:
        return psycopg.connect(**{"connect_timeout": _CONNECT_SECONDS, **parameters})
    except psycopg.Error as error:
        raise LaunchError(
            f"Cannot connect to the database: {_first_line(error)}. "
            "Check DATABASE_URL, and that PostgreSQL is running."
        ) from None


def external_database() -> str | None:
    """DATABASE_URL's host and name, fit to be shown."""
    parts = urlsplit(os.environ.get("DATABASE_URL", ""))
    return unquote(parts.netloc.rpartition("@")[2] + parts.path) or None


def _is_postgres_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        _ = parts.port  # Raises unless it is a number.
    except ValueError:
        return False
    # An "@" further on means that a "/" or "#" in the password has cut the address short.
    is_whole = "@" not in parts.path + parts.fragment and len(unquote(parts.path)) > 1
    return parts.scheme in ("postgres", "postgresql") and is_whole


def _first_line(error: Exception) -> str:
    # libpq names the host, user and database in its messages, and never the password.
    return " ".join(str(error).partition("\n")[0].split()).removeprefix("connection failed: ")
