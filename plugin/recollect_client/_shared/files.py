"""The data folder, and the private files and locks that client and server keep in it."""

import hashlib
import json
import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from recollect_client._shared.redaction.scrubbing import scrub_and_clip

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

StrPath = str | os.PathLike[str]

_STATE_VERSION = 1
_LOG_BYTES = 256 * 1024


def data_home() -> str:
    """Return the absolute `RECOLLECT_HOME`, or the platform's user data folder. Creates nothing."""
    if sys.platform == "win32":
        folder = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        folder = "~/Library/Application Support"
    # The XDG specification says to ignore a relative path.
    elif not os.path.isabs(folder := os.environ.get("XDG_DATA_HOME", "")):
        folder = "~/.local/share"
    chosen = os.environ.get("RECOLLECT_HOME") or os.path.join(folder, "recollect")
    return os.path.abspath(os.path.expanduser(chosen))


def client_path(*names: str) -> str:
    return os.path.join(data_home(), "client", *names)


def folder_and_parents(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_key(*parts: str) -> str:
    """Return a short file name that stands for the given strings."""
    return digest(json.dumps(parts).encode())[:24]


def open_private(path: StrPath, flags: int) -> int:
    """Open a file like `os.open`, creating it as 0600 and its missing folders as 0700."""
    with suppress(FileNotFoundError):
        return os.open(path, flags | os.O_CREAT, 0o600)
    # `makedirs` gives its mode to the last folder only.
    for folder in reversed(list(folder_and_parents(os.path.dirname(os.path.abspath(path))))):
        os.makedirs(folder, mode=0o700, exist_ok=True)
    return os.open(path, flags | os.O_CREAT, 0o600)


def write_private(
    path: StrPath, data: str | bytes, *, durable: bool = False, keep_existing: bool = False
) -> None:
    """Write a 0600 file atomically, so that no reader sees half of it.

    `durable` flushes it to the disk first. With `keep_existing`, the first of several writers wins.
    """
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    mode, encoding = ("xb", None) if isinstance(data, bytes) else ("x", "utf-8")
    try:
        with open(draft, mode, encoding=encoding, opener=open_private) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if keep_existing:
            with suppress(FileExistsError):
                os.link(draft, path)
        else:
            _replace(draft, path)
    finally:
        remove(draft)


def _replace(draft: str, path: StrPath) -> None:
    # Windows refuses while another process has the file open, which a reader does for an instant.
    for _ in range(10 if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            os.replace(draft, path)
            return
        time.sleep(0.01)
    os.replace(draft, path)


def remove(path: str) -> None:
    """Delete a file, if there is one."""
    with suppress(FileNotFoundError, NotADirectoryError):
        os.remove(path)


def read_state(path: str) -> dict[str, Any]:
    """Read what `write_state` wrote. A missing, damaged or foreign file counts as empty."""
    try:
        with open(path, encoding="utf-8") as file:
            state = json.load(file)
    except (OSError, ValueError):
        return {}
    return state if isinstance(state, dict) and state.pop("version", 0) == _STATE_VERSION else {}


def write_state(path: str, state: dict[str, Any]) -> None:
    write_private(path, json.dumps({"version": _STATE_VERSION, **state}))


def log_failure(activity: str, error: BaseException) -> None:
    """Log a failure of a process that has no terminal. Never raises."""
    path = client_path("client.log")
    reason = scrub_and_clip(f"{type(error).__name__}: {error}", 500)
    with suppress(OSError):
        with open(path, "a", encoding="utf-8", opener=open_private) as log:
            log.write(f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {activity}: {reason}\n")
        if os.path.getsize(path) > _LOG_BYTES:
            os.replace(path, f"{path}.1")


@contextmanager
def file_lock(
    path: StrPath, *, blocking: bool = True, timeout: float = math.inf, shared: bool = False
) -> Iterator[bool]:
    """Hold a lock on a file, and yield whether it is held. The system frees it if its holder dies.

    A blocking lock waits, and raises `TimeoutError` after `timeout` seconds. Any other yields False
    at once if the lock is taken. Windows has no shared locks, and takes an exclusive one.
    """
    deadline = time.monotonic() + timeout
    with open(path, "r+b", opener=open_private) as file:
        while not (is_held := try_to_lock(file.fileno(), shared=shared)) and blocking:
            if time.monotonic() > deadline:
                raise TimeoutError("Another Recollect process holds a lock. Try again.")
            time.sleep(0.005)
        yield is_held


def try_to_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Lock an open file until it is closed. Return False if another holder has the lock."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def client_lock(name: str, timeout: float) -> AbstractContextManager[bool]:
    """Wait for one of the client's named locks."""
    return file_lock(client_path("locks", name), timeout=timeout)


def try_client_lock(name: str) -> AbstractContextManager[bool]:
    """Take one of the client's named locks if it is free."""
    return file_lock(client_path("locks", name), blocking=False)
