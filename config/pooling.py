"""Lets the web server's pool recover from a restart of PostgreSQL within one request."""

from typing import Any

import psycopg
from django.db import connection


def drop_dead_connections_together() -> None:
    """Left alone, the pool finds them one by one, and pauses ever longer in between."""
    pool: Any = getattr(connection, "pool", None)

    def check(candidate: "psycopg.Connection[Any]") -> None:
        try:
            pool.check_connection(candidate)
        except psycopg.Error:
            pool.check()
            raise

    pool._check = check  # Django passes `check` itself, and refuses it as an option.
