"""Moving whole tables out of PostgreSQL and into it.

Not by pg_dump: it must match the server's version, and what it writes cannot be loaded in the
transaction that goes on to migrate and to erase.
"""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from django.apps import apps
from django.db import connection

from config.backups.schema import check_constraints_now, quoted, run

_AMONG = "= ANY(SELECT quote_ident(name)::regclass FROM unnest(%s::text[]) name)"


def columns_of(table: str) -> list[str]:
    rows = run(
        f"SELECT attname FROM pg_attribute WHERE attrelid {_AMONG} "
        "AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum",
        [table],
    )
    return [name for (name,) in rows]


def read_rows(table: str, columns: Sequence[str]) -> Generator[memoryview, None, None]:
    statement = f"COPY {quoted(table)} ({quoted(*columns)}) TO STDOUT"
    with (
        connection.wrap_database_errors,
        connection.connection.cursor() as cursor,
        cursor.copy(statement) as copy,
    ):
        yield from copy


def write_rows(table: str, columns: Sequence[str], chunks: Iterable[bytes]) -> None:
    statement = f"COPY {quoted(table)} ({quoted(*columns)}) FROM STDIN"
    with (
        connection.wrap_database_errors,
        connection.connection.cursor() as cursor,
        cursor.copy(statement) as copy,
    ):
        for chunk in chunks:
            copy.write(chunk)


def indexes_of(tables: Sequence[str]) -> dict[str, str]:
    """The definition of each that no constraint owns."""
    return dict(
        run(
            "SELECT relname, pg_get_indexdef(indexrelid, 0, true) "
            f"FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid {_AMONG} "
            "AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)",
            list(tables),
        )
    )


def last_ids(tables: Sequence[str]) -> dict[str, int]:
    """The last number that each table's sequence gave out."""
    used = {table: run(f"SELECT last_value, is_called FROM {s}") for table, s in _sequences(tables)}
    return {table: value for table, [(value, is_called)] in used.items() if is_called}


def continue_after(ids: Mapping[str, int], tables: Sequence[str]) -> None:
    for table, sequence in _sequences(tables):
        if table in ids:
            run(
                f"SELECT setval(%s, greatest(%s, last_value)) FROM {sequence}", sequence, ids[table]
            )


def _sequences(tables: Sequence[str]) -> list[tuple[str, str]]:
    return run(
        "SELECT owner.relname, objid::regclass::text FROM pg_depend "
        "JOIN pg_class owned ON owned.oid = objid AND owned.relkind = 'S' "
        "JOIN pg_class owner ON owner.oid = refobjid "
        f"WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid {_AMONG}",
        list(tables),
    )


def drop(tables: Sequence[str]) -> None:
    """With their functions. pgvector stays, so open connections still know its types."""
    check_constraints_now()
    run(f"DROP TABLE IF EXISTS {quoted(*tables, 'django_migrations')}")
    prefixes = ["recollect_", *(f"{app.label}_" for app in apps.get_app_configs())]
    functions = run(
        "SELECT oid::regprocedure::text FROM pg_proc WHERE proname ^@ ANY(%s::text[]) "
        "AND pronamespace = quote_ident(current_schema())::regnamespace "
        "AND prorettype = 'trigger'::regtype "
        "AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgfoid = pg_proc.oid)",
        prefixes,
    )
    for (function,) in functions:
        run(f"DROP FUNCTION {function}")


@contextmanager
def emptied_for_loading(tables: Sequence[str]) -> Iterator[None]:
    """Triggers would count rows twice. Indexes and foreign keys are quicker to make afterwards."""
    check_constraints_now()
    run(f"TRUNCATE {quoted(*tables)}")
    keys = run(
        "SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid) FROM pg_constraint "
        f"WHERE contype = 'f' AND conrelid {_AMONG}",
        list(tables),
    )
    for table, name, _ in keys:
        run(f"ALTER TABLE {table} DROP CONSTRAINT {quoted(name)}")
    indexes = indexes_of(tables)
    run(f"DROP INDEX {quoted(*indexes)}")
    for table in tables:
        run(f"ALTER TABLE {quoted(table)} DISABLE TRIGGER USER")
    yield
    # Parallel builds need more shared memory than a container has by default.
    run("SET LOCAL maintenance_work_mem = '256MB'; SET LOCAL max_parallel_maintenance_workers = 0")
    for definition in indexes.values():
        run(definition)
    run(f"ANALYZE {quoted(*tables)}")
    for table, name, definition in keys:
        run(f"ALTER TABLE {table} ADD CONSTRAINT {quoted(name)} {definition}")
    for table in tables:
        run(f"ALTER TABLE {quoted(table)} ENABLE TRIGGER USER")


def lock(tables: Sequence[str]) -> None:
    run(f"LOCK {quoted(*tables)} IN ACCESS EXCLUSIVE MODE")
