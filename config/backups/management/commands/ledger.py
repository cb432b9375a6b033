from pathlib import Path
from typing import Any

from django.db import transaction

from config.backups import schema
from config.backups.archive import written_whole
from config.backups.commands import SUMMARIES
from config.backups.ledger import as_text, current_ledger
from config.backups.management.base import BackupCommand, require_data, require_replaceable


class Command(BackupCommand):
    name = "ledger"
    help = SUMMARIES[name]

    def handle(self, *args: Any, file: str | None, **options: Any) -> None:
        with schema.schema_lock(shared=True), transaction.atomic():
            require_data()
            # An older database is read as this version would have it, and is left as it was.
            if schema.has_pending_migrations():
                schema.apply_migrations()
            ledger = current_ledger()
            transaction.set_rollback(True)
        if file in (None, "-"):
            self.stdout.write(as_text(ledger))
            return
        path = Path(str(file))
        require_replaceable(path, beginning=b"recollect-ledger", kind="ledger")
        with written_whole(path.resolve()) as target:
            target.write(as_text(ledger).encode())
        self.stdout.write(f"Wrote {path}. Erasures: {len(ledger.erasures)}.")
