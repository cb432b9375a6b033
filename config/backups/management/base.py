"""What the backup, ledger and restore commands share."""

import re
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand
from django.db import Error, connection

from config.backups import database
from config.backups.commands import SUMMARIES, add_arguments
from config.launcher.errors import LaunchError, first_line
from config.launcher.postgres import check_database


class BackupCommand(BaseCommand):
    """Runs `recollect NAME`, and reports a failure of the database in one line."""

    name: str
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.description = SUMMARIES[self.name]
        add_arguments(self.name, parser)

    def execute(self, *args: Any, **options: Any) -> None:
        check_database(connection)
        try:
            super().execute(*args, **options)
        except Error as error:
            raise LaunchError(
                f"The database failed: {first_line(error)}. Check that it runs, and try again."
            ) from error


def require_data() -> None:
    """Refuse an empty database, whose backup or ledger would pass for a good one."""
    database.refuse_newer_database()
    if not database.applied_migrations():
        raise LaunchError(
            "The database is empty. Set RECOLLECT_HOME and DATABASE_URL as the server has them."
        )


def require_replaceable(path: Path, *, beginning: bytes, kind: str) -> None:
    """Refuse to overwrite anything but an empty file, or one whose start matches `beginning`."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(100)
        if not start or re.match(beginning, start, re.DOTALL):
            return
    raise LaunchError(f"{path} exists, and is not a {kind}. Choose another name.")
