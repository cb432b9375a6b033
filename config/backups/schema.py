"""Which migrations a database has had, which tables they made, and applying the rest."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.core.management.sql import emit_post_migrate_signal
from django.db import Error, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from config.launcher.errors import LaunchError

_LOCK = "hashtextextended('schema', 0)"
# Of the tables that SQL makes, which no model describes.
_OWN_PREFIX = "recollect_"


def run(statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters or None)
        return list(cursor.fetchall()) if cursor.description else []


def quoted(*names: str) -> str:
    return ", ".join('"{}"'.format(name.replace('"', '""')) for name in names)


@contextmanager
def schema_lock(*, shared: bool = False) -> Iterator[None]:
    """Migrating and restoring wait for each other, and for backups, on any machine."""
    mode = "_shared" if shared else ""
    run(f"SELECT pg_advisory_lock{mode}({_LOCK})")
    try:
        yield
    finally:
        with suppress(Error):  # A lost connection has lost its lock too.
            run(f"SELECT pg_advisory_unlock{mode}({_LOCK})")


def allow_bulk_work() -> None:
    """Until the transaction ends. Connections are tuned for short lookups."""
    run("SET LOCAL enable_seqscan = on; SET LOCAL statement_timeout = 0")
    run("SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0")


def applied_migrations() -> set[str]:
    return {".".join(key) for key in MigrationRecorder(connection).applied_migrations()}


def unknown_among(migrations: Collection[str]) -> list[str]:
    on_disk = MigrationLoader(None).disk_migrations
    replaced = [key for migration in on_disk.values() for key in migration.replaces]
    return sorted(set(migrations) - {".".join(key) for key in (*on_disk, *replaced)})


def refuse_newer_database() -> None:
    if unknown := unknown_among(applied_migrations()):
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
    """All or none of them, so that the version before can still use what a failure leaves."""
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
    """PostgreSQL alters no table while checks of its rows wait for the commit."""
    run("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")


def own_tables() -> list[str]:
    """Those of the applied migrations. Whatever else shares the database is left alone."""
    loader = MigrationLoader(connection)
    nodes = [key for key in loader.applied_migrations if key in loader.graph.nodes]
    models = loader.project_state(nodes).apps.get_models(include_auto_created=True)
    described = {model._meta.db_table for model in models}
    present = connection.introspection.table_names()
    return [name for name in present if name in described or name.startswith(_OWN_PREFIX)]
