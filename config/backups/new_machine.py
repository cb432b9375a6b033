"""The step of `recollect restore` that comes before Django's settings load."""

from pathlib import Path

from config import env
from config.backups.archive import reading
from config.launcher.errors import reports_errors
from config.launcher.home import secret_key


@reports_errors
def take_key_from(file: str) -> int:
    """Give a data folder without a secret key the backup's, before settings generate another."""
    env.load_secret_files()
    with reading(Path(file)) as backup:
        secret_key(first=backup.manifest.secret_key)
    return 0
