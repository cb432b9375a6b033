"""Which web servers and workers run from this data folder, for `status` and `worker --check`."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil

from config.launcher.files import read_record, write_record
from config.launcher.processes import find, identify
from recollect_client import __version__

_FOLDER = "running"


@dataclass(frozen=True)
class Presence:
    roles: list[str]
    url: str
    model: str
    database: str | None  # An external one, without its password.
    local_host: str | None
    port: int | None
    launcher: str = field(default_factory=lambda: identify(psutil.Process()))
    host: str = field(default_factory=socket.gethostname)
    release: str = __version__


@contextmanager
def announced(home: Path, presence: Presence) -> Iterator[None]:
    (home / _FOLDER).mkdir(mode=0o700, exist_ok=True)
    for path, earlier in _records(home):
        # Containers may share the folder, and cannot see each other's processes.
        if earlier.host == presence.host and not find(earlier.launcher):
            path.unlink(missing_ok=True)
    path = home / _FOLDER / f"{secrets.token_hex(8)}.json"
    write_record(path, asdict(presence))
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def running(home: Path, role: str) -> list[Presence]:
    return [each for _, each in _records(home) if role in each.roles and find(each.launcher)]


def _records(home: Path) -> Iterator[tuple[Path, Presence]]:
    for path in sorted((home / _FOLDER).glob("*.json")):
        if fields := read_record(path):
            yield path, Presence(**fields)
