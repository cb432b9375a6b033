"""Prepared SQL, for the few queries that every request or prompt makes.

Building and planning a queryset takes several times as long as running it. Use the ORM wherever a
profile does not show that.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, DatabaseError, OperationalError, connection
from django.db.models import JSONField, Model
from psycopg.rows import namedtuple_row, tuple_row

from brains.core.poolers import is_direct

ModelT = TypeVar("ModelT", bound=Model)
Parameters = Mapping[str, Any] | Sequence[Any]


def fetch_prepared(statement: str, parameters: Parameters, *, named: bool = False) -> list[Any]:
    """Run a query, prepared unless through a pooler. Return its rows as tuples or named tuples."""
    connection.ensure_connection()
    database = connection.connection
    # Django sets the threshold to None, with which psycopg ignores even `prepare=True`.
    threshold = database.prepare_threshold
    try:
        database.prepare_threshold = 0 if is_direct(database) else None
        # Django's own cursor would write the values into the statement.
        with psycopg.Cursor(database) as cursor:
            cursor.row_factory = namedtuple_row if named else tuple_row
            cursor.execute(statement, parameters)
            return [] if cursor.rownumber is None else cursor.fetchall()
    except (psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError) as error:
        # The API recognises an outage by Django's exception and its cause.
        raise OperationalError(*error.args) from error
    except psycopg.Error as error:
        raise DatabaseError(*error.args) from error
    finally:
        database.prepare_threshold = threshold


def columns_of(model: type[Model], table: str) -> str:
    """Return a select list of all the model's columns, for `instance_from`."""
    return ", ".join(f"{table}.{field.column}" for field in model._meta.concrete_fields)


def instance_from(model: type[ModelT], values: Iterable[Any]) -> ModelT:
    """Make an instance of the next values of a row."""
    names, json_positions = _layout_of(model)
    own = list(islice(values, len(names)))
    for position in json_positions:  # Django has psycopg leave them as text.
        own[position] = own[position] and json.loads(own[position])
    return model.from_db(DEFAULT_DB_ALIAS, names, own)


@cache
def _layout_of(model: type[Model]) -> tuple[list[str], list[int]]:
    """Return the attributes of the model's columns, and the positions of those that hold JSON."""
    fields = model._meta.concrete_fields
    json_positions = [n for n, field in enumerate(fields) if isinstance(field, JSONField)]
    return [field.attname for field in fields], json_positions
