"""The data folder, and the secret key that is kept in it.

Private files that survive crashes and races: atomic writes, versioned records and locks.

Settings that may come from a file, which is how container engines hand over secrets.
"""

import fcntl
import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from config.launcher.errors import LaunchError
from recollect_client._shared.files import data_home

_RECORD_VERSION = 1
_OUTPUT_BYTES = 5 * 1024 * 1024

_VARIABLES = (
    "DATABASE_URL",
    "RECOLLECT_SECRET_KEY",
    "RECOLLECT_OWNER_PASSWORD",
    "RECOLLECT_METRICS_TOKEN",
)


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


def write_private(path: Path, text: str, *, keep_existing: bool = False) -> None:
    """Write a 0600 file all at once. With `keep_existing`, the first of several writers wins."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        if keep_existing:
            with suppress(FileExistsError):
                os.link(draft, path)
        else:
            Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def write_record(path: Path, fields: dict[str, Any], *, keep_existing: bool = False) -> None:
    text = json.dumps({"version": _RECORD_VERSION, **fields}, indent=2)
    write_private(path, f"{text}\n", keep_existing=keep_existing)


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


def open_private(path: Path) -> IO[bytes]:
    """Open a file for appending, and make it 0600 if it is new."""
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab")


def trim_output(path: Path) -> None:
    """Keep a file that another process appends to within bounds, and its latest part as `.1`."""
    with suppress(OSError):
        if (size := path.stat().st_size) > _OUTPUT_BYTES:
            latest = read_from(path, size - _OUTPUT_BYTES)
            os.truncate(path, 0)  # First, which also helps on a full disk.
            write_private(path.with_name(f"{path.name}.1"), latest)


def read_from(path: Path, offset: int) -> str:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read().decode(errors="replace")


@contextmanager
def locked(path: Path, *, shared: bool = False) -> Iterator[None]:
    """Wait for a lock and hold it. The kernel drops it when its holder dies, however it dies."""
    with open_private(path) as file:
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield


@contextmanager
def locked_if_free(path: Path) -> Iterator[bool]:
    """Hold an exclusive lock if nobody else has one, and yield whether that is so."""
    with open_private(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            acquired = True
        except BlockingIOError:
            acquired = False
        yield acquired


def load_secret_files() -> None:
    """Set NAME in the environment from each NAME_FILE, for this process and its children."""
    for name in _VARIABLES:
        if path := os.environ.get(f"{name}_FILE"):
            value = _read(f"{name}_FILE", path)
            if (os.environ.get(name) or value) != value:
                raise LaunchError(f"Both {name} and {name}_FILE are set. Unset one of them.")
            os.environ[name] = value


def _read(variable: str, path: str) -> str:
    try:
        value = Path(path).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except UnicodeDecodeError:
        problem = "is not UTF-8 text"
    else:
        if value and "\0" not in value:
            return value
        problem = "is not UTF-8 text" if value else "is empty"
    raise LaunchError(f"{variable} names {path!r}, which {problem}. Put the value in that file.")
