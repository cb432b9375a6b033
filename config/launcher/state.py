"""What a running `recollect up` tells other commands, and leaves for the next if it is killed."""

import signal
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import psutil

from config.launcher.errors import LaunchError
from config.launcher.files import read_record, write_record
from config.launcher.processes import find, signal_and_wait

SERVER_LOCK = "server.lock"
OUTPUT = "server.log"  # What a launcher in the background prints.
_RECORD = "server.json"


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
