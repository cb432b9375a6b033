"""Queries on the path of every prompt, which are compiled and planned once.

Building and planning such a query takes several times as long as running it.
"""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakSet

from django.conf import settings
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.query import get_related_populators
from psycopg import Connection, Cursor, sql

ModelT = TypeVar("ModelT", bound=Model)

_tuned: WeakSet[Connection[Any]] = WeakSet()


class _Slot(NamedTuple):
    name: str


def one(name: str, kind: str = "bigint") -> Any:
    """Stands for a value in a `Prepared` query."""
    return RawSQL(f"%s::{kind}", [_Slot(name)])


def many(name: str, kind: str = "bigint") -> Any:
    """Stands for the list of an `__in` lookup."""
    return RawSQL(f"SELECT unnest(%s::{kind}[])", [_Slot(name)])


class Prepared(Generic[ModelT]):
    def __init__(self, queryset: QuerySet[ModelT, Any]) -> None:
        self._queryset = queryset

    def rows(self, **arguments: Any) -> list[tuple[Any, ...]]:
        return fetch(self._compiled[1], arguments)

    def instances(self, **arguments: Any) -> list[ModelT]:
        """Each with what `select_related` names."""
        if not (rows := self.rows(**arguments)):
            return []
        compiler, model = self._compiled[0], self._queryset.model
        if converters := self._converters:
            rows = list(compiler.apply_converters(rows, converters))
        names = [field.attname for field in model._meta.concrete_fields]
        instances = [model.from_db(connection.alias, names, row[: len(names)]) for row in rows]
        for related in self._populators:
            for row, instance in zip(rows, instances, strict=True):
                related.populate(row, instance)
        return instances

    def first(self, **arguments: Any) -> ModelT | None:
        return next(iter(self.instances(**arguments)), None)

    @cached_property
    def _populators(self) -> Any:
        compiler = self._compiled[0]
        layout = (compiler.klass_info, compiler.select, connection.alias)
        return get_related_populators(*layout)  # type: ignore[call-arg]

    @cached_property
    def _converters(self) -> Any:
        """JSON fields need them."""
        compiler = self._compiled[0]
        return compiler.get_converters([column[0] for column in compiler.select])

    @cached_property
    def _compiled(self) -> tuple[Any, str]:
        compiler = self._queryset.query.chain().get_compiler(connection.alias)
        statement, parameters = compiler.as_sql()
        written = map(_write, parameters)
        return compiler, re.sub("%s", lambda _: next(written), statement)


def _write(parameter: Any) -> str:
    """Constants go into the statement, or the planner could use no partial index."""
    if isinstance(parameter, _Slot):
        return f"%({parameter.name})s"
    return sql.quote(parameter).replace("%", "%%")


def fetch(statement: str, parameters: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    """Django's own cursor writes values into the statement, which PostgreSQL then plans anew."""
    connection.ensure_connection()
    wrap = connection.make_debug_cursor if connection.queries_logged else connection.make_cursor
    with wrap(Cursor(connection.connection)) as cursor:  # type: ignore[arg-type]
        cursor.execute(statement, parameters)
        return list(cursor.fetchall())


def tune_connection(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Django announces a pooled connection each time that it is handed out."""
    raw = connection.connection
    if raw not in _tuned:
        raw.execute(";".join(f"SET {k} = {v}" for k, v in settings.DATABASE_TUNING.items()))
        raw.prepare_threshold = 0
        _tuned.add(raw)
