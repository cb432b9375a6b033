"""Prepared SQL for the path of every prompt, and the planner settings that it runs under."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import psycopg
from django.db import OperationalError, connection, transaction
from psycopg.rows import namedtuple_row, tuple_row

_SETTINGS = {
    # Each query has one good plan. It must hold right after an import too, when the planner's
    # statistics still describe tiny tables.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "jit": "off",
    # Keeps a selective filter from emptying what the vector index returns.
    "hnsw.iterative_scan": "relaxed_order",
    "hnsw.ef_search": 80,
}
_APPLY = ";".join(f"SET LOCAL {name} = {value}" for name, value in _SETTINGS.items())

_is_applied = ContextVar("is_applied", default=False)


@contextmanager
def prefer_indexes() -> Iterator[None]:
    """Run a block or function in a transaction that has the planner settings until it ends.

    They outlast the block, because foreign keys are checked at the commit. A nested use makes no
    query.
    """
    if _is_applied.get():
        yield
        return
    with nullcontext() if connection.in_atomic_block else transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute(_APPLY)
        token = _is_applied.set(True)
        try:
            yield
        finally:
            _is_applied.reset(token)


@prefer_indexes()
def fetch(
    statement: str, parameters: Mapping[str, Any] | Sequence[Any], *, named: bool = False
) -> list[Any]:
    """Run a query as a prepared statement, and return its rows as tuples or named tuples.

    Django's cursor writes the values into the statement, so PostgreSQL would plan it each time,
    which takes several times as long as running it.
    """
    database = connection.connection
    # Django sets the threshold to None, with which psycopg ignores even `prepare=True`.
    threshold, database.prepare_threshold = database.prepare_threshold, 0
    try:
        with psycopg.Cursor(database) as cursor:
            cursor.row_factory = namedtuple_row if named else tuple_row
            return cursor.execute(statement, parameters).fetchall()
    except (psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError) as error:
        # The API recognises an outage by Django's exception and its cause.
        raise OperationalError(*error.args) from error
    finally:
        database.prepare_threshold = threshold
