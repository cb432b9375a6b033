"""What a launcher tells others: its record in the data folder, and the operator's greeting.

Other commands learn from the record what runs, and what a killed launcher has left behind.
"""

import os
import secrets
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import psutil

from config.launcher.errors import LaunchError
from config.launcher.home import read_record, write_record
from config.launcher.processes import find, identify, signal_and_wait
from recollect_client import __version__
from recollect_client._shared.files import file_lock

UP_LOCK = "server.lock"
UP_RECORD = "server.json"
OUTPUT = "server.log"  # What a launcher in the background prints.
_SERVICE_RECORDS = "services"  # Those of `recollect web` and `recollect worker`.
# Earlier releases write these, with fewer fields, and fail on a field that they do not know.
_EARLIER_RECORDS = "running"
# A generated password waits here until a command has printed it. It therefore outlives a start
# that fails, and never passes through the background server's log.
_UNSHOWN_PASSWORD = "first-password.json"


@dataclass(frozen=True)
class LauncherRecord:
    """One `recollect up`, `web` or `worker`. Processes are named by `processes.identify`."""

    launcher: str = field(default_factory=lambda: identify(psutil.Process()))
    children: list[str] = field(default_factory=list)
    host: str = field(default_factory=socket.gethostname)
    release: str = __version__
    roles: list[str] = field(default_factory=list)  # Empty while it starts or stops.
    url: str = ""
    model: str = ""
    database: str | None = None  # An external one, without its password.
    # These are set only where a web server runs.
    owner: str | None = None
    local_host: str = ""
    port: int = 0

    @classmethod
    def load(cls, path: Path) -> Self | None:
        fields = read_record(path)
        return None if fields is None else cls(**fields)

    def save(self, path: Path) -> None:
        write_record(path, asdict(self))


def running(home: Path, role: str) -> list[LauncherRecord]:
    """Return the records of the live launchers whose "web" or "worker" is ready."""
    records = [up_record(home), *map(LauncherRecord.load, _service_paths(home))]
    return [each for each in records if each and role in each.roles and find(each.launcher)]


def up_record(home: Path) -> LauncherRecord | None:
    return LauncherRecord.load(home / UP_RECORD)


def running_launcher(home: Path) -> psutil.Process | None:
    """Return the process of `recollect up`, even while it starts or stops."""
    record = up_record(home)
    return find(record.launcher) if record else None


@contextmanager
def register_up(home: Path) -> Iterator[Path]:
    """Become the data folder's one `recollect up`, and yield the path of its record."""
    with file_lock(home / UP_LOCK, blocking=False) as is_ours:
        if not is_ours:
            other = up_record(home)
            where = f" at {other.url}" if other and other.url else ""
            raise LaunchError(
                f"Recollect is already running{where}, with the data in {home}. "
                "Run `recollect stop` to end it."
            )
        clear_up_record(home)
        LauncherRecord().save(home / UP_RECORD)
        try:
            yield home / UP_RECORD
        finally:
            clear_up_record(home)


def clear_up_record(home: Path) -> None:
    """Kill the recorded children that still live, and delete the record. Hold UP_LOCK for this."""
    if record := up_record(home):
        survivors = [process for identity in record.children if (process := find(identity))]
        signal_and_wait(survivors, signal.SIGKILL, seconds=10)
        (home / UP_RECORD).unlink()


@contextmanager
def register_service(home: Path) -> Iterator[Path]:
    """Delete the records of dead web servers and workers, and yield the path for a new one."""
    for path in _service_paths(home):
        record = LauncherRecord.load(path)
        # Containers may share the folder, and cannot see each other's processes.
        if record and record.host == socket.gethostname() and not find(record.launcher):
            path.unlink(missing_ok=True)
    path = home / _SERVICE_RECORDS / f"{secrets.token_hex(8)}.json"
    try:
        yield path
    finally:
        with suppress(OSError):
            path.unlink()


def _service_paths(home: Path) -> list[Path]:
    folders = (home / _SERVICE_RECORDS, home / _EARLIER_RECORDS)
    return sorted(path for folder in folders for path in folder.glob("*.json"))


def greet(home: Path, server: LauncherRecord, how_to_stop: str) -> None:
    """Tell the operator where the server is and how to sign in."""
    if password := unshown_password(home):
        about_password = f"{password}\n            (shown only this once: keep it now)"
    else:
        about_password = f"to reset it, run `recollect manage changepassword {server.owner}`"
    print(
        f"\nRecollect is running at {server.url}\n\n"
        f"  Sign in:  {server.url}/accounts/login/\n"
        f"  Username: {server.owner}\n"
        f"  Password: {about_password}\n"
        f"  Data:     {home}\n\n"
        f"{how_to_stop}",
        flush=True,
    )
    if password and sys.stdout is not None:
        is_discarded = os.path.samestat(os.fstat(sys.stdout.fileno()), Path(os.devnull).stat())
        if not is_discarded:
            forget_password(home)


def keep_password(home: Path, password: str) -> None:
    write_record(home / _UNSHOWN_PASSWORD, {"password": password})


def unshown_password(home: Path) -> str | None:
    record = read_record(home / _UNSHOWN_PASSWORD)
    return str(record["password"]) if record else None


def forget_password(home: Path) -> None:
    (home / _UNSHOWN_PASSWORD).unlink(missing_ok=True)
