from pathlib import Path
from typing import Any

from config import env
from config.backups import archive, database
from config.backups.management.base import BackupCommand, require_data, require_replaceable
from config.launcher.errors import LaunchError

_BEGINNING = rb"PK\x03\x04.{26}tables/\w+\.tsv"  # A ZIP archive, and its first member.


class Command(BackupCommand):
    name = "backup"

    def handle(self, *args: Any, file: str | None, encrypt: bool, **options: Any) -> None:
        if file == "-":
            raise LaunchError("A backup cannot go to standard output. Name a file or a folder.")
        path = Path(file) if file else database.backups_folder()
        if path.is_dir() or (file or "").endswith("/"):
            path /= database.dated_name("recollect")
        require_replaceable(path, beginning=_BEGINNING, kind="backup")
        wanted = encrypt or env.backup_passphrase()
        passphrase = archive.new_passphrase() if wanted else ""
        with database.schema_lock(shared=True):
            require_data()
            database.write_backup(path.resolve(), passphrase)
        self.stdout.write(
            "The backup is encrypted. Without its passphrase, nobody can restore it."
            if passphrase
            else "The backup holds all data and the secret key, so keep it private."
        )
        self.stdout.write(str(path.absolute()))
