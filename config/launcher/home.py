"""The data folder, and the secret key that is kept in it."""

import os
import secrets
from pathlib import Path

from config.launcher.errors import LaunchError
from config.launcher.files import write_private
from recollect_client._home import data_home


def server_home() -> Path:
    """Return the data folder. A new one is private, and an existing one keeps its permissions."""
    home = Path(os.path.realpath(data_home()))
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except FileExistsError as error:
        raise _unusable(home, "it is not a folder") from error
    except OSError as error:
        raise _unusable(home, error.strerror) from error
    if not os.access(home, os.R_OK | os.W_OK | os.X_OK):
        raise _unusable(home, "this user cannot write to it")
    return home


def secret_key() -> str:
    """Return RECOLLECT_SECRET_KEY, or else the key that the first caller generated."""
    if configured := os.environ.get("RECOLLECT_SECRET_KEY"):
        return configured
    path = server_home() / "secret_key"
    if not path.exists():
        write_private(path, f"{secrets.token_urlsafe(50)}\n", keep_existing=True)
    key = path.read_text(encoding="utf-8").strip()
    if not key:
        raise LaunchError(f"{path} is empty. Restore it from a backup, or delete it for a new key.")
    return key


def _unusable(home: Path, reason: str | None) -> LaunchError:
    return LaunchError(
        f"Cannot use {home} as the data folder: {reason}. "
        "Set RECOLLECT_HOME to a folder that you can write to."
    )
