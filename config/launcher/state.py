"""What a running `recollect up` tells other commands, and leaves for the next if it is killed.

Which web servers and workers run from this data folder, for `status` and `worker --check`.

The interface and port that the web server listens on.
"""

import errno
import os
import re
import secrets
import signal
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import psutil

from config.launcher.errors import LaunchError
from config.launcher.home import read_record, write_record
from config.launcher.processes import find, identify, signal_and_wait
from recollect_client import __version__

SERVER_LOCK = "server.lock"
OUTPUT = "server.log"  # What a launcher in the background prints.
_RECORD = "server.json"

_FOLDER = "running"

_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class ServerState:
    launcher: str  # Processes are named as `processes.identify` names them.
    children: list[str] = field(default_factory=list)
    url: str | None = None  # Set once the server answers.
    owner: str | None = None

    @classmethod
    def load(cls, home: Path) -> Self | None:
        fields = read_record(home / _RECORD)
        return None if fields is None else cls(**fields)

    def save(self, home: Path) -> None:
        write_record(home / _RECORD, asdict(self))


def running_launcher(home: Path) -> psutil.Process | None:
    state = ServerState.load(home)
    return find(state.launcher) if state else None


def already_running(home: Path) -> LaunchError:
    state = ServerState.load(home)
    where = f" at {state.url}" if state and state.url else ""
    return LaunchError(
        f"Recollect is already running{where}, with the data in {home}. "
        "Run `recollect stop` to end it."
    )


def clear_state(home: Path) -> None:
    """End the recorded children that still live, and drop the record. Hold SERVER_LOCK for this."""
    if state := ServerState.load(home):
        survivors = [process for identity in state.children if (process := find(identity))]
        signal_and_wait(survivors, signal.SIGKILL, seconds=10)
        (home / _RECORD).unlink()


@dataclass(frozen=True)
class ServiceRecord:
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
def announced(home: Path, presence: ServiceRecord) -> Iterator[None]:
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


def running(home: Path, role: str) -> list[ServiceRecord]:
    return [each for _, each in _records(home) if role in each.roles and find(each.launcher)]


def _records(home: Path) -> Iterator[tuple[Path, ServiceRecord]]:
    for path in sorted((home / _FOLDER).glob("*.json")):
        if fields := read_record(path):
            yield path, ServiceRecord(**fields)


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def from_environment(cls) -> Self:
        port = os.environ.get("RECOLLECT_PORT", "").strip() or "8787"
        if not re.fullmatch(r"[0-9]{1,5}", port) or not 1 <= int(port) <= 65535:
            raise LaunchError(f"RECOLLECT_PORT is {port!r}. Set it to a number from 1 to 65535.")
        return cls(os.environ.get("RECOLLECT_HOST", "").strip("[] ") or "127.0.0.1", int(port))

    @property
    def local_host(self) -> str:
        """Where this machine reaches the server."""
        return _LOOPBACK_FOR_WILDCARD.get(self.host, self.host)

    def listen(self) -> socket.socket:
        listener = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((self.host, self.port))
            listener.listen()
        except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded.
            listener.close()
            raise LaunchError(self._explain(error)) from error
        return listener

    def ask_health(self, public_url: str, seconds: float = 2) -> tuple[int | None, bytes]:
        """Return the status and body of `/healthz`, with no status if nothing answers."""
        with closing(HTTPConnection(self.local_host, self.port, timeout=seconds)) as connection:
            try:
                # The public name is the one that Django is sure to accept.
                connection.request("GET", "/healthz", headers={"Host": urlsplit(public_url).netloc})
                response = connection.getresponse()
                return response.status, response.read()
            except (OSError, HTTPException):
                return None, b""

    def _explain(self, error: Exception) -> str:
        match getattr(error, "errno", None):
            case errno.EADDRINUSE:
                return (
                    f"Port {self.port} on {self.host} is already in use. "
                    "Stop the program that has it, or set RECOLLECT_PORT to a free port."
                )
            case errno.EACCES:
                return f"This user may not listen on port {self.port}. Set RECOLLECT_PORT higher."
            case _:
                return (
                    f"Cannot listen on {self.host!r}: {getattr(error, 'strerror', error)}. "
                    "Set RECOLLECT_HOST to an address of this machine."
                )
