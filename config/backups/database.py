"""The SQL behind backups and upgrades: locks, migrations, and moving whole tables out and in.

pg_dump is not used: it must match the server's version, and what it writes cannot be loaded in the
transaction that goes on to migrate and to erase.
"""

import threading
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psycopg
from django.apps import apps
from django.conf import settings
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from config.backups import archive
from config.launcher.errors import LaunchError
from config.launcher.home import server_home
from recollect_client import __version__

BACKUP_SUFFIX = ".backup"
_LOCK = "hashtextextended('schema', 0)"
_NO_TIMEOUTS = (
    "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; "
    "SET LOCAL idle_in_transaction_session_timeout = 0"
)
# Of the tables that SQL makes, which no model describes.
_OWN_PREFIX = "recollect_"
_AMONG = "= ANY(SELECT quote_ident(name)::regclass FROM unnest(%s::text[]) name)"
_POLL_SECONDS = 0.2  # Two polls take less than the second after which a deadlock is declared.
# A vector index takes many times as long to build once it outgrows this memory, and a million
# vectors need 1.5 GB. It is a ceiling, which a small installation never reaches.
_ALLOW_INDEX_MEMORY = """
    SELECT set_config('maintenance_work_mem', greatest(
        pg_size_bytes('256MB'),
        pg_size_bytes(current_setting('maintenance_work_mem')),
        pg_size_bytes(current_setting('effective_cache_size')) / 2
    ) / 1024 || 'kB', true)
"""
_BLOCKERS = (
    "SELECT pid FROM pg_stat_activity WHERE pid = ANY(pg_blocking_pids(%s)) "
    "AND backend_type = 'client backend'"
)


def backups_folder() -> Path:
    folder = server_home() / "backups"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def dated_name(prefix: str) -> str:
    return f"{prefix}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}{BACKUP_SUFFIX}"


def write_backup(path: Path, passphrase: str = "") -> None:
    """Back up one moment's data, of this or an earlier version. Hold the schema lock for this."""
    # The launcher imports this module before Django has loaded the models.
    from config.installation.keys import refuse_another_key

    refuse_another_key()  # It would open none of the secrets.
    names, migrations = own_tables(), applied_migrations()
    with archive.writing(path, passphrase) as writer, snapshot():
        allow_bulk_work()
        run("SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3")
        # Before the first read fixes the snapshot, which does not protect from a TRUNCATE.
        run(f"LOCK {quoted(*names)} IN ACCESS SHARE MODE")
        created_at, saved = datetime.now(UTC), {}
        for name in names:
            columns = columns_of(name)
            with closing(read_rows(name, columns)) as rows:
                saved[name] = archive.Table(columns=columns, sha256=writer.add_rows(name, rows))
        writer.add_manifest(
            archive.Manifest(
                recollect_version=__version__,
                created_at=created_at,
                secret_key=settings.SECRET_KEY,
                migrations=sorted(migrations),
                tables=saved,
                sequences=last_ids(names),
                indexes=indexes_of(names),
            )
        )


def run(statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters or None)
        return list(cursor.fetchall()) if cursor.description else []


def quoted(*names: str) -> str:
    return ", ".join('"{}"'.format(name.replace('"', '""')) for name in names)


@contextmanager
def schema_lock(*, shared: bool = False) -> Iterator[None]:
    """Hold the lock that keeps migrations, restores and backups apart, on any machine.

    It is in a transaction on a connection of its own, because the block may run several
    transactions, and a pooler would give each another session.
    """
    mode = "_shared" if shared else ""
    with connection.wrap_database_errors:
        holder = psycopg.connect(**connection.get_connection_params())
    with closing(holder):
        with connection.wrap_database_errors:
            holder.execute(f"{_NO_TIMEOUTS}; SELECT pg_advisory_xact_lock{mode}({_LOCK})")
        try:
            yield
        finally:
            with suppress(psycopg.Error):  # A lost connection has lost its lock too.
                holder.rollback()


@contextmanager
def terminate_blockers() -> Iterator[None]:
    """End the database sessions that keep our transaction waiting, for the length of the block.

    A restore locks every table, so they could only deadlock, and what they were writing is about
    to be replaced.
    """
    [(ours,)] = run("SELECT pg_backend_pid()")
    done = threading.Event()
    with (
        connection.wrap_database_errors,
        psycopg.connect(**connection.get_connection_params(), autocommit=True) as other,
    ):

        def watch() -> None:
            before: set[int] = set()
            while not done.wait(_POLL_SECONDS):
                # We may not end another role's session, and then wait for it.
                with suppress(psycopg.Error):
                    blockers = {pid for (pid,) in other.execute(_BLOCKERS, [ours])}
                    for pid in blockers & before:
                        other.execute("SELECT pg_terminate_backend(%s)", [pid])
                    before = blockers

        watcher = threading.Thread(target=watch, name="terminate-blockers", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()


def allow_bulk_work() -> None:
    """Lift the limits that suit short lookups, until the transaction ends."""
    run(_NO_TIMEOUTS)


def applied_migrations() -> set[str]:
    return {".".join(key) for key in MigrationRecorder(connection).applied_migrations()}


def unknown_migrations(migrations: Collection[str]) -> list[str]:
    on_disk = MigrationLoader(None).disk_migrations
    replaced = [key for migration in on_disk.values() for key in migration.replaces]
    return sorted(set(migrations) - {".".join(key) for key in (*on_disk, *replaced)})


def refuse_newer_database() -> None:
    if unknown := unknown_migrations(applied_migrations()):
        raise LaunchError(
            f"The database is newer than this Recollect: it has had the migration {unknown[0]}, "
            "which this version lacks. Nothing was changed. Upgrade Recollect, or restore an "
            "earlier backup into an empty data folder or database."
        )


def has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@transaction.atomic
def apply_migrations(only: Collection[str] | None = None) -> None:
    """Apply the pending migrations, or `only` those named.

    All or none are applied, so that the version before can still use what a failure leaves.
    """
    allow_bulk_work()
    executor = MigrationExecutor(connection, lambda *_: check_constraints_now())
    targets = executor.loader.graph.leaf_nodes()
    plan = [step for step in executor.migration_plan(targets) if not only or str(step[0]) in only]
    state = executor.migrate(targets, plan)
    if only is None:
        state.clear_delayed_apps_cache()
        # This makes the content types and permissions.
        emit_post_migrate_signal(0, False, connection.alias, apps=state.apps, plan=plan)


def check_constraints_now() -> None:
    """Run the deferred checks. PostgreSQL alters no table while any wait for the commit."""
    run("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")


def own_tables() -> list[str]:
    """Return the tables of the applied migrations, and none that others keep in the database."""
    loader = MigrationLoader(connection)
    nodes = [key for key in loader.applied_migrations if key in loader.graph.nodes]
    models = loader.project_state(nodes).apps.get_models(include_auto_created=True)
    described = {model._meta.db_table for model in models}
    present = connection.introspection.table_names()
    return [name for name in present if name in described or name.startswith(_OWN_PREFIX)]


def columns_of(table: str) -> list[str]:
    rows = run(
        f"SELECT attname FROM pg_attribute WHERE attrelid {_AMONG} "
        "AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum",
        [table],
    )
    return [name for (name,) in rows]


def read_rows(table: str, columns: Sequence[str]) -> Generator[memoryview, None, None]:
    with _copy(table, columns, "TO STDOUT") as copy:
        yield from copy


def write_rows(table: str, columns: Sequence[str], chunks: Iterable[bytes]) -> None:
    with _copy(table, columns, "FROM STDIN") as copy:
        for chunk in chunks:
            copy.write(chunk)


@contextmanager
def _copy(table: str, columns: Sequence[str], direction: str) -> Iterator[Any]:
    statement = f"COPY {quoted(table)} ({quoted(*columns)}) {direction}"
    with (
        connection.wrap_database_errors,
        connection.connection.cursor() as cursor,
        cursor.copy(statement) as copy,
    ):
        yield copy


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the data of one moment, while others go on writing."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if is_outermost:
            run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def indexes_of(tables: Sequence[str]) -> dict[str, str]:
    """Return the definition of each index that no constraint owns, by name."""
    return dict(
        run(
            "SELECT relname, pg_get_indexdef(indexrelid, 0, true) "
            f"FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid {_AMONG} "
            "AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)",
            list(tables),
        )
    )


def last_ids(tables: Sequence[str]) -> dict[str, int]:
    """Return the last number that each table's sequence gave out."""
    used = {table: run(f"SELECT last_value, is_called FROM {s}") for table, s in _sequences(tables)}
    return {table: value for table, [(value, is_called)] in used.items() if is_called}


def continue_after(ids: Mapping[str, int], tables: Sequence[str]) -> None:
    """Advance each table's sequence to at least the given id."""
    for table, sequence in _sequences(tables):
        if table in ids:
            statement = f"SELECT setval(%s, greatest(%s, last_value)) FROM {sequence}"
            run(statement, sequence, ids[table])


def _sequences(tables: Sequence[str]) -> list[tuple[str, str]]:
    return run(
        "SELECT owner.relname, objid::regclass::text FROM pg_depend "
        "JOIN pg_class owned ON owned.oid = objid AND owned.relkind = 'S' "
        "JOIN pg_class owner ON owner.oid = refobjid "
        f"WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid {_AMONG}",
        list(tables),
    )


def drop(tables: Sequence[str]) -> None:
    """Drop tables and their trigger functions. pgvector stays, since connections know its types."""
    check_constraints_now()
    run(f"DROP TABLE IF EXISTS {quoted(*tables, 'django_migrations')}")
    prefixes = [_OWN_PREFIX, *(f"{app.label}_" for app in apps.get_app_configs())]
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
    """Empty the tables, and take off their triggers, indexes and foreign keys for the block.

    Triggers would count rows twice, and the others are quicker to make afterwards.
    """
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
    run(_ALLOW_INDEX_MEMORY)
    # Parallel builds need more shared memory than a container has by default.
    run("SET LOCAL max_parallel_maintenance_workers = 0")
    for definition in indexes.values():
        run(definition)
    run(f"ANALYZE {quoted(*tables)}")
    for table, name, definition in keys:
        run(f"ALTER TABLE {table} ADD CONSTRAINT {quoted(name)} {definition}")
    for table in tables:
        run(f"ALTER TABLE {quoted(table)} ENABLE TRIGGER USER")
