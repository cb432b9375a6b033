"""The limit on a token's requests, when several processes take them."""

from collections import defaultdict
from contextlib import suppress
from itertools import cycle
from types import SimpleNamespace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from brains.core import throttling
from brains.core.errors import Throttled

LIMIT, BATCH = 1000, 20


class Processes:
    """Each has its own memory, and they share a clock and the database."""

    def __init__(self, monkeypatch, count):
        self.now, self._monkeypatch = 1000.0, monkeypatch
        self._memories = cycle([defaultdict(throttling._Unreported) for _ in range(count)])
        clock = SimpleNamespace(monotonic=lambda: self.now, time=lambda: self.now + self.set_by)
        self.set_by = 0
        monkeypatch.setattr(throttling, "time", clock)

    def admitted(self, requests, *, seconds=0, limit=LIMIT):
        """Spread requests over the processes and the time, and count those let through."""
        admitted = 0
        for _ in range(requests):
            self._monkeypatch.setattr(throttling, "_unreported", next(self._memories))
            self.now += seconds / requests
            with suppress(Throttled):
                throttling.throttle("token", limit, "Too many.")
                admitted += 1
        return admitted


@pytest.fixture
def processes(db, monkeypatch):
    return Processes(monkeypatch, 4)


def test_a_small_limit_is_exact(processes):
    assert processes.admitted(100, limit=30) == 30


def test_each_process_lets_at_most_a_batch_too_many_through(processes):
    assert LIMIT <= processes.admitted(4 * LIMIT) <= LIMIT + 4 * BATCH


def test_a_caller_who_keeps_on_gets_the_limit_each_minute(processes):
    processes.admitted(2 * LIMIT)
    assert processes.admitted(6 * LIMIT, seconds=120) == pytest.approx(2 * LIMIT, abs=4 * BATCH)


@pytest.mark.parametrize("pause", [60, 3600])
def test_requests_that_are_reported_late_refuse_nobody(processes, pause):
    assert processes.admitted(4 * (BATCH - 1)) == 4 * (BATCH - 1)
    for _ in range(2):
        processes.now += pause
        assert processes.admitted(LIMIT) == LIMIT


def test_a_caller_at_the_limit_is_never_refused(processes):
    assert processes.admitted(3 * LIMIT, seconds=180) == 3 * LIMIT


def test_setting_the_clock_back_refuses_nobody(processes):
    processes.admitted(LIMIT // 2)
    processes.set_by = -3600
    assert processes.admitted(LIMIT // 2) == LIMIT // 2


def test_only_one_request_of_a_batch_asks_the_database(db, monkeypatch):
    process = Processes(monkeypatch, 1)
    with CaptureQueriesContext(connection) as queries:
        process.admitted(119, limit=6000)
        assert not queries
        process.admitted(121, limit=6000)
    assert sum(query["sql"].startswith(("INSERT", "UPDATE")) for query in queries) == 2
