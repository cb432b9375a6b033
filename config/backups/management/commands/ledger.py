from pathlib import Path
from typing import Any

from django.db import transaction

from config.backups import database
from config.backups.archive import open_to_write
from config.backups.ledger import Ledger, as_text, current_ledger, read_ledger
from config.backups.management.base import BackupCommand, require_data, require_replaceable
from config.launcher.errors import LaunchError

_BEGINNING = rb'\{\s*"format": "recollect-ledger"'


class Command(BackupCommand):
    name = "ledger"

    def handle(self, *args: Any, file: str | None, **options: Any) -> None:
        with database.schema_lock(shared=True), transaction.atomic():
            require_data()
            # An older database is read as this version would have it, and is left as it was.
            if database.has_pending_migrations():
                database.apply_migrations()
            ledger = current_ledger()
            transaction.set_rollback(True)
        if file in (None, "-"):
            self.stdout.write(as_text(ledger))
            return
        path = Path(str(file))
        require_replaceable(path, beginning=_BEGINNING, kind="ledger")
        _refuse_to_lose_erasures(path, ledger)
        with open_to_write(path.resolve()) as target:
            target.write(as_text(ledger).encode())
        self.stdout.write(f"Wrote {path}. Erasures: {len(ledger.erasures)}.")


def _refuse_to_lose_erasures(path: Path, ledger: Ledger) -> None:
    """Refuse to replace a ledger that holds erasures which the database lacks.

    After a lost disk that file is their only record, and a scheduled run would wipe it.
    """
    try:
        earlier = read_ledger(path)
    except LaunchError:  # It is missing or damaged.
        return
    kept = {entry.identity for entry in ledger.erasures}
    if lost := {entry.identity for entry in earlier.erasures} - kept:
        raise LaunchError(
            f"{path} holds erasures that this database lacks: {len(lost)}. Keep it for "
            "`recollect restore --ledger`, and choose another name."
        )
