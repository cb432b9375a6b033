"""A data folder that has no secret key yet takes the backup's, before settings make up another."""

import os
from pathlib import Path

from config.backups.archive import reading
from config.launcher.errors import reports_errors
from config.launcher.home import load_secret_files, server_home, write_private


@reports_errors
def take_key_from(file: str) -> int:
    load_secret_files()
    with reading(Path(file)) as backup:
        if not os.environ.get("RECOLLECT_SECRET_KEY"):
            key = f"{backup.manifest.secret_key}\n"
            write_private(server_home() / "secret_key", key, keep_existing=True)
    return 0
