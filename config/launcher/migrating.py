"""Brings the database up to date as the server starts."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import Error

from config import env
from config.backups import database
from config.launcher.errors import LaunchError, first_line

_BACKUP_NAME = "before-upgrade"
_BACKUPS_KEPT = 3


def migrate() -> None:
    """Apply the pending migrations. Of several processes, one migrates and the others wait."""
    with ready_to_migrate() as is_behind:
        if not is_behind:
            return
        try:
            database.apply_migrations()
        except Error as error:
            raise LaunchError(
                f"Cannot migrate the database: {first_line(error)}. Nothing was changed, so the "
                "version before still runs. Mend that, and start again."
            ) from error


@contextmanager
def ready_to_migrate(*, backs_up: bool = True) -> Iterator[bool]:
    """Hold the schema lock, and yield whether migrations are pending.

    A newer database is refused, and an older embedded one is backed up first.
    """
    with database.schema_lock():
        database.refuse_newer_database()
        is_behind = database.has_pending_migrations()
        is_embedded = settings.SETTINGS_MODULE == env.SETTINGS_MODULE and not env.database_url()
        if is_behind and backs_up and is_embedded and database.applied_migrations():
            _back_up()
        yield is_behind


def _back_up() -> None:
    try:
        path = database.backups_folder() / database.dated_name(_BACKUP_NAME)
        database.write_backup(path)
    except (LaunchError, OSError, Error) as error:
        raise LaunchError(
            "The database was not upgraded, because backing it up failed. "
            f"{first_line(error).rstrip('.')}."
        ) from error
    print(f"Backed up the database to {path}, before upgrading it.", file=sys.stderr, flush=True)
    # The new one stays even if the clock has gone back.
    earlier = sorted(set(path.parent.glob(f"{_BACKUP_NAME}-*{database.BACKUP_SUFFIX}")) - {path})
    for outdated in earlier[: 1 - _BACKUPS_KEPT]:
        outdated.unlink()
