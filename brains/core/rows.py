"""Find, insert and update a model's rows with prepared SQL, for what every upload or call does.

These send no signals. A field with a `db_default` needs a `default` too.
"""

from collections.abc import Sequence
from typing import Any, cast

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Field, Model
from pydantic_core import to_json

from brains.core.sql import ModelT, columns_of, fetch_prepared, instance_from

_ROWS_PER_INSERT = 1000


def find_row(model: type[ModelT], **values: object) -> ModelT | None:
    """Return the first row, by its key, whose columns have these values."""
    table = model._meta.db_table
    conditions = " AND ".join(
        f'"{name}" IS NULL' if value is None else f'"{name}" = %({name})s'
        for name, value in values.items()
    )
    statement = f"""
        SELECT {columns_of(model, table)} FROM {table} WHERE {conditions}
        ORDER BY {model._meta.pk.column} LIMIT 1
    """
    rows = fetch_prepared(statement, values)
    return instance_from(model, rows[0]) if rows else None


def insert_rows(model: type[ModelT], instances: Sequence[ModelT]) -> None:
    """Insert the instances, and give them the keys that the database has generated."""
    table, key = model._meta.db_table, model._meta.pk.column
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    # As JSON, any number of rows is one parameter of one statement.
    statement = f"""
        INSERT INTO {table} ({columns})
        SELECT {columns} FROM json_populate_recordset(NULL::{table}, %s) RETURNING {key}
    """
    for start in range(0, len(instances), _ROWS_PER_INSERT):
        batch = instances[start : start + _ROWS_PER_INSERT]
        rows = to_json([{f.column: f.pre_save(each, True) for f in fields} for each in batch])
        for instance, (pk,) in zip(batch, fetch_prepared(statement, [rows.decode()]), strict=True):
            instance.pk, instance._state.adding, instance._state.db = pk, False, DEFAULT_DB_ALIAS


def update_row(instance: Model, *names: str) -> None:
    """Save these fields of the instance."""
    options = instance._meta
    fields = [cast("Field[Any, Any]", options.get_field(name)) for name in names]
    assignments = ", ".join(f'"{field.column}" = %s' for field in fields)
    values = [f.get_db_prep_save(f.pre_save(instance, False), connection) for f in fields]
    statement = f"UPDATE {options.db_table} SET {assignments} WHERE {options.pk.column} = %s"
    fetch_prepared(statement, [*values, instance.pk])
