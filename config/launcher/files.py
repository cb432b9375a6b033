"""Private files that survive crashes and races: atomic writes, versioned records and locks."""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from config.launcher.errors import LaunchError

_RECORD_VERSION = 1
_OUTPUT_BYTES = 5 * 1024 * 1024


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
