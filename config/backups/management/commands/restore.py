import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.db import connection

from config import env
from config.backups import database, restoring
from config.backups.archive import reading
from config.backups.ledger import read_ledger
from config.backups.management.base import BackupCommand
from config.launcher.errors import LaunchError
from config.launcher.home import server_home


class Command(BackupCommand):
    name = "restore"

    def handle(self, *args: Any, file: str, ledger: list[str], yes: bool, **options: Any) -> None:
        ledgers = {path: read_ledger(path) for path in map(Path, ledger)}
        with reading(Path(file)) as backup:
            restoring.check(backup, ledgers)
            which = f"the backup of {backup.manifest.created_at:%Y-%m-%d %H:%M} UTC"
            if not yes and database.applied_migrations():
                external = "the database {NAME} on {HOST}".format_map(connection.settings_dict)
                place = external if env.database_url() else server_home()
                _confirm(f"This replaces all data in {place} with {which}.")
            self.stdout.write(f"Restoring {which}. A running server waits until that is done.")
            self.stdout.flush()
            outcome = restoring.restore(backup, ledgers)
        for note in outcome.notes:
            self.stdout.write(note)
        self.stdout.write(
            "Restored. Everyone must sign in again. Passwords and settings are the backup's, and "
            "roles or rights that were given since are gone."
        )
        for warning in outcome.warnings:
            self.stderr.write(f"Warning: {warning}")


def _confirm(consequence: str) -> None:
    if not sys.stdin.isatty():
        raise LaunchError(f"{consequence} To go ahead, add --yes.")
    with suppress(EOFError, KeyboardInterrupt):
        if input(f"{consequence} Go ahead? [y/N] ").strip().lower() in ("y", "yes"):
            return
    raise LaunchError("Nothing was changed.")
