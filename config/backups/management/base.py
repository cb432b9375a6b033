import re
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand
from django.db import Error, connection

from config.backups import database
from config.backups.archive import cause_of
from config.backups.commands import add_arguments
from config.launcher.errors import LaunchError
from config.launcher.postgres import check_database


class BackupCommand(BaseCommand):
    """What `recollect NAME` runs, once the database is there."""

    name: str
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_arguments(self.name, parser)

    def execute(self, *args: Any, **options: Any) -> None:
        check_database(connection)
        try:
            super().execute(*args, **options)
        except Error as error:
            raise LaunchError(
                f"The database failed: {cause_of(error)}. Check that it runs, and try again."
            ) from error


def require_data() -> None:
    """An empty backup or ledger would pass for a good one until the day that it is needed."""
    database.refuse_newer_database()
    if not database.applied_migrations():
        raise LaunchError(
            "The database is empty. Set RECOLLECT_HOME and DATABASE_URL as the server has them."
        )


def require_replaceable(path: Path, *, beginning: bytes, kind: str) -> None:
    """A slip of the hand must not cost another file. A device is never replaced either."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(100)
        if not start or re.match(beginning, start, re.DOTALL):
            return
    raise LaunchError(f"{path} exists, and is not a {kind}. Choose another name.")
