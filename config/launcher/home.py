"""The data folder, and the files that the server keeps in it: its secret key, records and logs."""

import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from config import env
from config.launcher.errors import LaunchError
from recollect_client._shared.files import data_home, open_private, write_private

_RECORD_VERSION = 1
_KEY_FILE = "secret_key"
_OUTPUT_BYTES = 5 * 1024 * 1024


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


def _unusable(home: Path, reason: str | None) -> LaunchError:
    return LaunchError(
        f"Cannot use {home} as the data folder: {reason}. "
        "Set RECOLLECT_HOME to a folder that you can write to."
    )


def secret_key(first: str | None = None) -> str:
    """Return RECOLLECT_SECRET_KEY, or else the data folder's key.

    A folder that has none yet stores `first`, or a generated key.
    """
    if configured := env.secret_key():
        return configured
    path = server_home() / _KEY_FILE
    if not path.exists():
        text = f"{first or secrets.token_urlsafe(50)}\n"
        write_private(path, text, durable=True, keep_existing=True)
    key = path.read_text(encoding="utf-8").strip()
    if not key:
        raise LaunchError(f"{path} is empty. Restore it from a backup, or delete it for a new key.")
    return key


def secret_key_origin() -> str:
    """Return the file or the variable that `secret_key` reads."""
    if env.secret_key():
        return env.secret_key_file() or "RECOLLECT_SECRET_KEY"
    return str(server_home() / _KEY_FILE)


def write_record(path: Path, fields: dict[str, Any], *, keep_existing: bool = False) -> None:
    """Write fields as a versioned JSON file, which is private and survives a crash."""
    text = json.dumps({"version": _RECORD_VERSION, **fields}, indent=2)
    write_private(path, f"{text}\n", durable=True, keep_existing=keep_existing)


def read_record(path: Path) -> dict[str, Any] | None:
    """Return the fields that `write_record` stored, or None if there is no such file."""
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        version = fields.pop("version")
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise LaunchError(f"{path} is damaged. Restore it from a backup, or delete it.") from error
    if version != _RECORD_VERSION:
        raise LaunchError(f"{path} was written by a newer Recollect. Upgrade this installation.")
    return fields


def open_output(path: Path) -> IO[bytes]:
    """Open a private file for a process to append its output to."""
    return open(path, "ab", opener=open_private)


def read_output(path: Path, offset: int) -> str:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read().decode(errors="replace")


def trim_output(path: Path) -> None:
    """Empty an output file that has grown too large, and keep its latest part as `.1`."""
    with suppress(OSError):
        if (size := path.stat().st_size) > _OUTPUT_BYTES:
            latest = read_output(path, size - _OUTPUT_BYTES)
            os.truncate(path, 0)  # First, which also helps on a full disk.
            write_private(f"{path}.1", latest)
