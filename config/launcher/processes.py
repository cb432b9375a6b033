"""Recognising, awaiting and ending processes, without ever mistaking a stranger's for ours.

Ctrl-C, SIGTERM and SIGHUP: three ways of asking us to stop.

The launcher's hold on its child processes, and on whatever they fork.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

import psutil

from config.launcher import SETTINGS_MODULE

_POLL_SECONDS = 0.02
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")

_DESCRIPTIONS = {
    "migrate": "database migration",
    "prepare": "database migration",
    "web": "web server",
    "worker": "worker",
}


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


class StopRequest:
    """Notes a signal for later, so that none lands between starting a process and noting it."""

    def __init__(self) -> None:
        self.signal_number: int | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.signal_number = number

    def __bool__(self) -> bool:
        return self.signal_number is not None


class Terminal:
    """Notices a closed terminal without SIGHUP, which a parent such as make may keep to itself."""

    def __init__(self) -> None:
        self._was_in_foreground = False

    def has_hung_up(self) -> bool:
        try:
            self._was_in_foreground = os.tcgetpgrp(0) == os.getpgrp()
        except OSError:
            return self._was_in_foreground and _heeds_hang_up()
        return False


@contextmanager
def on_stop_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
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
    return signal.getsignal(signal.SIGHUP) != signal.SIG_IGN  # nohup means what it says.


class Child:
    """Runs one role of `config.launcher.child`.

    It leads a process group of its own. Ctrl-C thus reaches only the launcher, which stops things
    in order, and forks can be found after their parent has died. The child is not collected until
    `finish`, which keeps the group's id from being handed out again.
    """

    def __init__(self, role: str, home: Path, console: str, descriptor: int | None = None) -> None:
        self.role = role
        self.description = _DESCRIPTIONS[role]
        descriptors = [] if descriptor is None else [descriptor]
        self._popen = subprocess.Popen(
            python_command("config.launcher.child", console, role, *map(str, descriptors)),
            stdin=subprocess.PIPE,
            env=_environment(role, home),
            pass_fds=descriptors,
            start_new_session=True,
        )
        self.process = psutil.Process(self._popen.pid)

    def has_ended(self) -> bool:
        return not is_alive(self.process)

    def family(self) -> list[psutil.Process]:
        return group_members(self._popen.pid)

    def finish(self) -> int:
        """Kill what remains of the group, and return the child's exit status."""
        if self._popen.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # macOS, when only zombies remain.
                os.killpg(self._popen.pid, signal.SIGKILL)
            signal_and_wait(self.family(), signal.SIGKILL, seconds=10)
            self._popen.communicate()
        return self._popen.wait()


def stop_children(children: Sequence[Child], grace_seconds: float) -> None:
    signal_and_wait([child.process for child in children], signal.SIGTERM, grace_seconds)
    for child in children:
        child.finish()


def python_command(module: str, *arguments: str) -> list[str]:
    # -P: the current folder may be a project with a `config` package of its own.
    return [sys.executable, "-P", "-m", module, *arguments]


def describe_exit(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def _environment(role: str, home: Path) -> dict[str, str]:
    environment = {
        "MALLOC_ARENA_MAX": "2",  # Or glibc keeps a heap for each of many short-lived threads.
        **os.environ,
        "DJANGO_SETTINGS_MODULE": SETTINGS_MODULE,
        "PYTHONUNBUFFERED": "1",
        "RECOLLECT_HOME": str(home),
        "RECOLLECT_PROCESS": role,
    }
    if role != "prepare":
        environment.pop("RECOLLECT_OWNER_PASSWORD", None)
    return environment
