from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection


def hold_until_commit(*name: object) -> None:
    """Make other transactions that take the same name wait, on any machine."""
    _call("pg_advisory_xact_lock", name)


@contextmanager
def held_if_free(*name: object) -> Iterator[bool]:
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
