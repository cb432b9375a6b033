"""How many web processes and job workers this machine and its database have room for."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

# A web process has a pool, and one more connection on which it listens for wake-ups.
POOL_SIZE = 16
_WEB_CONNECTIONS = POOL_SIZE + 1
_SPARE_CONNECTIONS = 20  # For the worker, commands and backups.

_MOST_WEB_PROCESSES = 8
# A job may wait minutes for a language model, so even one core gets two workers.
_FEWEST_JOB_WORKERS, _MOST_JOB_WORKERS = 2, 4
# Each needs a third of this. The rest is for the database, the other kind and converting files.
_MEMORY_FOR_EACH = 700 * 1024 * 1024


@dataclass(frozen=True)
class Capacity:
    cores: int
    memory: int
    connections: int

    @classmethod
    def measure(cls, connections: int) -> Self:
        return cls(usable_cores(), usable_memory(), connections)

    @property
    def web_processes(self) -> int:
        fitting = min(self.cores, self.memory // _MEMORY_FOR_EACH, self.connectable_processes)
        return max(1, min(fitting, _MOST_WEB_PROCESSES))

    @property
    def connectable_processes(self) -> int:
        """The number of web processes that could all fill their pools."""
        return (self.connections - _SPARE_CONNECTIONS) // _WEB_CONNECTIONS

    @property
    def job_workers(self) -> int:
        fitting = min(self.cores // 2, self.memory // _MEMORY_FOR_EACH)
        return max(_FEWEST_JOB_WORKERS, min(fitting, _MOST_JOB_WORKERS))


def usable_cores(root: Path = Path("/")) -> int:
    """Count the cores that this process may run on, within its container's quota."""
    limits = [os.cpu_count() or 1]
    if sys.platform == "linux":
        limits.append(len(os.sched_getaffinity(0)))
    for quota, period in [
        *_cgroup_limits(root, "", "cpu.max"),
        *_cgroup_limits(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]:
        limits.append(math.ceil(quota / period))
    return min(limits)


def usable_memory(root: Path = Path("/")) -> int:
    """Return the machine's memory in bytes, or its container's limit if that is less."""
    limits = [
        *_cgroup_limits(root, "", "memory.max"),
        *_cgroup_limits(root, "memory", "memory.limit_in_bytes"),
    ]
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _cgroup_limits(root: Path, controller: str, *files: str) -> Iterator[list[int]]:
    """Yield the numbers in these files, for each control group above us that sets a limit."""
    for folder in _cgroup_folders(root, controller):
        with suppress(OSError):
            words = [word for file in files for word in (folder / file).read_text().split()]
            if words and all(map(str.isdecimal, words)):  # No limit is "max" or -1.
                yield [int(word) for word in words]


def _cgroup_folders(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of our control group and its parents. Version 2 names no controller."""
    with suppress(OSError):  # Only Linux has them.
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                for each in (group, *group.parents):
                    yield root / "sys/fs/cgroup" / controller / each
