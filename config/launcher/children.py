"""The launcher's hold on its child processes, and on whatever they fork."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from config.launcher import SETTINGS_MODULE
from config.launcher.processes import group_members, is_alive, signal_and_wait

_DESCRIPTIONS = {
    "migrate": "database migration",
    "prepare": "database migration",
    "web": "web server",
    "worker": "worker",
}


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
