"""What each web process reports of itself, so that any of them can answer for all.

Reports are in shared memory, and outlast their process: its replacement counts on from there. Only
that process writes one, so they need no lock. prometheus_client would share counts through mapped
files, and a full disk kills whoever writes to those.
"""

import ctypes
import mmap
import os
import time
from bisect import bisect_left

from memory.embeddings import embedding

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, float("inf"))
_NAME_BYTES = 200
# Room for every route and operation with every status. What is not used takes no memory.
_MOST_TALLIES = 20_000
_UPDATE_SECONDS = 0.5


class Tally(ctypes.Structure):
    """The requests for one route or operation that got one status, counted by duration."""

    _fields_ = [
        ("name", ctypes.c_char * _NAME_BYTES),
        ("status", ctypes.c_int),
        ("seconds", ctypes.c_double),
        ("counts", ctypes.c_uint64 * len(BUCKETS)),
    ]


class Report(ctypes.Structure):
    _fields_ = [
        ("pid", ctypes.c_int),
        ("has_model", ctypes.c_bool),
        ("cpu_seconds", ctypes.c_double),
        ("length", ctypes.c_int),
        ("room", Tally * _MOST_TALLIES),
    ]

    @property
    def tallies(self) -> list[Tally]:
        return list(self.room[: self.length])


_reports: list[Report]
_own: Report
_own_tallies: dict[tuple[bytes, int], Tally]


def share_among(processes: int) -> None:
    """Make a report for each process. Call it before they are forked."""
    global _reports
    size = ctypes.sizeof(Report)
    _reports = [Report.from_buffer(mmap.mmap(-1, size)) for _ in range(processes)]


def take_over(number: int) -> None:
    """Make a report this process's own."""
    global _own, _own_tallies
    _own = _reports[number]
    _own.pid, _own.has_model = os.getpid(), False
    _own_tallies = {(tally.name, tally.status): tally for tally in _own.tallies}


def keep_current() -> None:
    """Update this process's report for ever. Asking for the model also retries a failed one."""
    earlier_seconds = _own.cpu_seconds
    while True:
        _update_model()
        _own.cpu_seconds = earlier_seconds + time.process_time()
        time.sleep(_UPDATE_SECONDS)


def count(name: str, status: int, seconds: float) -> None:
    """Count a request. Only the event loop's thread may call this."""
    key = (name.encode()[:_NAME_BYTES], status)
    if key not in _own_tallies:
        tally = _own_tallies[key] = _own.room[_own.length]
        tally.name, tally.status = key
        _own.length += 1  # Last, so that no reader meets a tally without a name.
    tally = _own_tallies[key]
    tally.counts[bisect_left(BUCKETS, seconds)] += 1
    tally.seconds += seconds


def of_all_processes() -> list[Report]:
    return _reports


def all_have_the_model() -> bool:
    """Return whether a recall can search by meaning, whichever process it reaches."""
    _update_model()
    return all(report.has_model for report in _reports)


def _update_model() -> None:
    _own.has_model = embedding.current() is not None


# A process that nobody forked reports alone.
share_among(1)
take_over(0)
