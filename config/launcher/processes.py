"""Recognising, awaiting and ending processes, without ever mistaking a stranger's for ours."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_POLL_SECONDS = 0.02
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def is_alive(process: psutil.Process) -> bool:
    """A zombie counts as dead: in a container, nothing may ever come to collect it."""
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
