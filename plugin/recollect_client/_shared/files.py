"""Where Recollect keeps its local data.

The client's own files, which only their owner can read.
"""

import json
import os
import sys
import time
from typing import Any

from recollect_client._shared.errors import Ignoring
from recollect_client._shared.redaction.scrubbing import scrub_and_clip

_STATE_VERSION = 1
_LOG_BYTES = 256 * 1024


def data_home() -> str:
    """Return the absolute `RECOLLECT_HOME`, or the platform's user data folder. Creates nothing."""
    chosen = os.environ.get("RECOLLECT_HOME") or os.path.join(_platform_data_folder(), "recollect")
    return os.path.abspath(os.path.expanduser(chosen))


def _platform_data_folder() -> str:
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    if sys.platform == "darwin":
        return "~/Library/Application Support"
    # The XDG specification says to ignore a relative path.
    xdg_folder = os.environ.get("XDG_DATA_HOME", "")
    return xdg_folder if os.path.isabs(xdg_folder) else "~/.local/share"


try:
    # CPython's own, because `hashlib` loads all of OpenSSL.
    _sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:
    from hashlib import sha256 as _sha256


def client_path(*names: str) -> str:
    return os.path.join(data_home(), "client", *names)


def digest(data: bytes) -> str:
    return str(_sha256(data).hexdigest())


def file_key(*parts: str) -> str:
    """Return a short file name that stands for the given strings."""
    return digest(json.dumps(parts).encode())[:24]


def open_private(path: str, flags: int) -> int:
    """Open a file under `client_path`, creating it as 0600 and its missing folders as 0700."""
    with Ignoring(FileNotFoundError):
        return os.open(path, flags | os.O_CREAT, 0o600)
    # `makedirs` gives its mode to the last folder only.
    for folder in (data_home(), client_path(), os.path.dirname(path)):
        os.makedirs(folder, mode=0o700, exist_ok=True)
    return os.open(path, flags | os.O_CREAT, 0o600)


def write_private(path: str, text: str, *, durable: bool = False) -> None:
    """Replace a file in one step, so that no reader sees half of it."""
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "w", encoding="utf-8", opener=open_private) as file:
            file.write(text)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        _replace(draft, path)
    finally:
        remove(draft)


def _replace(draft: str, path: str) -> None:
    # Windows refuses while another process has the file open, which a reader does for an instant.
    for _ in range(10 if sys.platform == "win32" else 0):
        with Ignoring(PermissionError):
            os.replace(draft, path)
            return
        time.sleep(0.01)
    os.replace(draft, path)


def remove(path: str) -> None:
    with Ignoring(FileNotFoundError, NotADirectoryError):
        os.remove(path)


def read_state(path: str) -> dict[str, Any]:
    """Read what `write_state` wrote. A missing, damaged or foreign file counts as empty."""
    try:
        with open(path, encoding="utf-8") as file:
            state = json.loads(file.read())
    except (OSError, ValueError):
        return {}
    return state if isinstance(state, dict) and state.pop("version", 0) == _STATE_VERSION else {}


def write_state(path: str, state: dict[str, Any]) -> None:
    write_private(path, json.dumps({"version": _STATE_VERSION, **state}))


def log_failure(activity: str, error: BaseException) -> None:
    """Note a failure of a process that has no terminal. Never raises."""
    path = client_path("client.log")
    reason = scrub_and_clip(f"{type(error).__name__}: {error}", 500)
    with Ignoring(OSError):
        with open(path, "a", encoding="utf-8", opener=open_private) as log:
            log.write(f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {activity}: {reason}\n")
        if os.path.getsize(path) > _LOG_BYTES:
            os.replace(path, f"{path}.1")


class TryLock:
    """Entering says whether the lock was free. The system releases it if its holder dies."""

    def __init__(self, name: str) -> None:
        self._descriptor = open_private(client_path("locks", name), os.O_RDWR)

    def __enter__(self) -> bool:
        return try_to_lock(self._descriptor)

    def __exit__(self, *exception: object) -> None:
        os.close(self._descriptor)


class Lock(TryLock):
    """Waits for the lock, and raises `TimeoutError` if it does not come free."""

    def __init__(self, name: str, timeout: float) -> None:
        super().__init__(name)
        self._deadline = time.monotonic() + timeout

    def __enter__(self) -> bool:
        while not super().__enter__():
            if time.monotonic() > self._deadline:
                super().__exit__()
                raise TimeoutError("Another Recollect process holds a lock. Try again.")
            time.sleep(0.005)
        return True


def try_to_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
