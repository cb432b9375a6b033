"""Opening the files that an operator names: backups, ledgers and exports."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from config.launcher.errors import LaunchError
from recollect_client._shared.files import try_to_lock

_DRAFT_PREFIX = ".recollect-draft-"


def open_to_read(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise LaunchError(
            f"Cannot read {path}: {error.strerror}. Check its name and its permissions."
        ) from error


@contextmanager
def open_to_write(path: Path) -> Iterator[IO[bytes]]:
    """Open an `atomic_file`, and report its failure in one line."""
    try:
        with atomic_file(path) as file:
            yield file
    except OSError as error:
        raise LaunchError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check its folder, its permissions and the free space on its disk."
        ) from error


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a 0600 file that gets its name only once all of it is on the disk.

    This is for what is too large for `write_private`, which takes its content from memory.
    """
    for earlier in path.parent.glob(f"{_DRAFT_PREFIX}*"):
        with suppress(OSError), earlier.open("r+b") as file:
            if try_to_lock(file.fileno()):  # Its writer was killed.
                earlier.unlink()
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=_DRAFT_PREFIX)
    try:
        with os.fdopen(descriptor, "wb") as target:
            with suppress(OSError):  # Not every file system has locks.
                try_to_lock(descriptor)
            yield target
            target.flush()
            os.fsync(descriptor)
            Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    with suppress(OSError):  # Not every file system can sync a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
