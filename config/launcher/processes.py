"""Identifying, awaiting and ending processes, and handling the signals that ask us to stop."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

import psutil

_POLL_SECONDS = 0.02
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    """Poll a condition, and return whether it came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def is_alive(process: psutil.Process) -> bool:
    """Return whether a process runs. In a container, a zombie may never be collected."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def identify(process: psutil.Process) -> str:
    """Name a process by id and start time, since the id alone is handed out again."""
    if _BOOT_ID.exists():
        # Linux derives start times from the wall clock, so they move when the clock is set.
        since_boot = psutil.Process(process.pid).create_time() - psutil.boot_time()
        return f"{process.pid} {since_boot:.2f} {_BOOT_ID.read_text().strip()}"
    return f"{process.pid} {process.create_time():.2f}"


def find(identity: str) -> psutil.Process | None:
    """Return the process that `identify` named so, if it still lives."""
    with suppress(psutil.Error):
        process = psutil.Process(int(identity.split()[0]))
        if identify(process) == identity and is_alive(process):
            return process
    return None


def group_members(group_id: int) -> list[psutil.Process]:
    members = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if os.getpgid(pid) == group_id:
                members.append(psutil.Process(pid))
    return members


def signal_and_wait(processes: Sequence[psutil.Process], number: int, seconds: float) -> bool:
    """Send a signal, and return whether all the processes ended in time."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
    return wait_until(lambda: not any(map(is_alive, processes)), seconds)


class StopRequest:
    """A handler that only notes a signal, so that none interrupts the start of a process."""

    signal_number: int | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.signal_number = number

    def __bool__(self) -> bool:
        return self.signal_number is not None


class Terminal:
    """Notices a closed terminal without SIGHUP, which a parent such as make may keep to itself."""

    _was_in_foreground = False

    def has_hung_up(self) -> bool:
        try:
            self._was_in_foreground = os.tcgetpgrp(0) == os.getpgrp()
        except OSError:
            return self._was_in_foreground and _heeds_hang_up()
        return False


@contextmanager
def on_stop_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Handle Ctrl-C, SIGTERM and SIGHUP with `handler` for the length of the block."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if _heeds_hang_up():
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, former in previous.items():
            signal.signal(number, former)


def _heeds_hang_up() -> bool:
    return signal.getsignal(signal.SIGHUP) != signal.SIG_IGN  # As under nohup.


def python_command(module: str, *arguments: str) -> list[str]:
    # -P: the current folder may be a project with a `config` package of its own.
    return [sys.executable, "-P", "-m", module, *arguments]


def describe_exit(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
