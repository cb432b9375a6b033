"""Writing a backup, of a database at this version or any earlier one."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings

from config.backups import archive, database
from config.launcher.home import server_home
from recollect_client import __version__

SUFFIX = ".backup"


def backups_folder() -> Path:
    folder = server_home() / "backups"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def dated_name(prefix: str) -> str:
    return f"{prefix}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}{SUFFIX}"


def save(path: Path, passphrase: str = "") -> None:
    """Write a backup of one moment's data. The caller holds the schema lock."""
    # The launcher imports this module before Django has loaded the models.
    from config.installation.keys import refuse_another_key

    refuse_another_key()  # It would open none of the secrets.
    names, migrations = database.own_tables(), database.applied_migrations()
    with archive.writing(path, passphrase) as writer, database.snapshot():
        database.allow_bulk_work()
        database.run("SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3")
        # Before the first read fixes the snapshot, which does not protect from a TRUNCATE.
        database.run(f"LOCK {database.quoted(*names)} IN ACCESS SHARE MODE")
        created_at, saved = datetime.now(UTC), {}
        for name in names:
            columns = database.columns_of(name)
            with closing(database.read_rows(name, columns)) as rows:
                saved[name] = archive.Table(columns=columns, sha256=writer.add_rows(name, rows))
        writer.add_manifest(
            archive.Manifest(
                recollect_version=__version__,
                created_at=created_at,
                secret_key=settings.SECRET_KEY,
                migrations=sorted(migrations),
                tables=saved,
                sequences=database.last_ids(names),
                indexes=database.indexes_of(names),
            )
        )
