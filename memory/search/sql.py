"""The planner settings that the index's queries run under."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from django.db import connection, transaction

from brains.core.sql import Parameters, fetch_prepared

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


def fetch(statement: str, parameters: Parameters, *, named: bool = False) -> list[Any]:
    """Run a prepared statement under the planner settings, and return its rows."""
    with prefer_indexes():
        return fetch_prepared(statement, parameters, named=named)
