"""The order in which recall requests, uploads and jobs get the processors."""

import asyncio
import os
import time

import pytest
from django.test import RequestFactory

from config.api import priority
from config.launcher import congestion, worker

UPLOAD, RECALL, OTHER = "plugin/capture", "plugin/context", "memory/recall"
FOR_EVER = 3600


class Traffic:
    """Requests that stay under way until they are told to finish."""

    def __init__(self):
        self._queue, self._requests = priority.RequestQueue(), {}
        self.under_way = []

    async def arrive(self, name, route):
        finished = asyncio.Event()
        self._requests[name] = finished, asyncio.create_task(self._serve(name, route, finished))
        await self._settle()

    async def finish(self, name):
        self._requests[name][0].set()
        await self._settle()

    async def hang_up(self, name):
        self._requests[name][1].cancel()
        await self._settle()

    async def _serve(self, name, route, finished):
        async with self._queue.turn_for(RequestFactory().post(f"/api/brains/shop/{route}")):
            self.under_way.append(name)
            try:
                await finished.wait()
            finally:
                self.under_way.remove(name)

    async def _settle(self):
        for _ in range(10):
            await asyncio.sleep(0)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("RECOLLECT_HOME", str(tmp_path))
    monkeypatch.setattr(congestion, "_LASTS_SECONDS", FOR_EVER)
    return tmp_path


@pytest.fixture
def traffic(monkeypatch):
    for limit in ("_RECALL_SECONDS", "_UPLOAD_SECONDS", "_MAX_UPLOAD_WAIT", "_CONGESTED_WAIT"):
        monkeypatch.setattr(priority, limit, FOR_EVER)
    return Traffic()


@pytest.mark.anyio
async def test_uploads_go_in_order_and_nothing_else_waits_for_them(traffic):
    for name in ("first", "second", "third"):
        await traffic.arrive(name, UPLOAD)
    await traffic.arrive("recall", RECALL)
    await traffic.arrive("other", OTHER)
    assert traffic.under_way == ["first", "recall", "other"]

    await traffic.finish("first")
    assert traffic.under_way == ["recall", "other"]

    await traffic.finish("recall")
    assert traffic.under_way == ["other", "second"]


@pytest.mark.anyio
async def test_a_client_that_hangs_up_does_not_keep_its_turn(traffic):
    for name in ("served", "waiting", "last"):
        await traffic.arrive(name, UPLOAD)

    await traffic.hang_up("waiting")
    assert traffic.under_way == ["served"]

    await traffic.hang_up("served")
    assert traffic.under_way == ["last"]


@pytest.mark.anyio
async def test_recalls_cannot_keep_uploads_out(traffic, monkeypatch):
    monkeypatch.setattr(priority, "_MAX_UPLOAD_WAIT", 0)
    await traffic.arrive("recall", RECALL)
    await traffic.arrive("upload", UPLOAD)
    await traffic.arrive("next upload", UPLOAD)
    assert traffic.under_way == ["recall", "upload"]


@pytest.mark.anyio
async def test_a_stuck_upload_loses_its_turn_once(traffic, monkeypatch):
    monkeypatch.setattr(priority, "_UPLOAD_SECONDS", 0)
    await traffic.arrive("stuck", UPLOAD)
    monkeypatch.setattr(priority, "_UPLOAD_SECONDS", FOR_EVER)
    await traffic.arrive("next", UPLOAD)
    await traffic.arrive("last", UPLOAD)
    assert traffic.under_way == ["stuck", "next"]

    await traffic.finish("stuck")
    assert traffic.under_way == ["next"]


@pytest.mark.anyio
async def test_recalls_go_in_order_two_at_a_time(traffic):
    for name in ("first", "second", "third", "fourth"):
        await traffic.arrive(name, RECALL)
    assert traffic.under_way == ["first", "second"]

    await traffic.finish("second")
    assert traffic.under_way == ["first", "third"]


@pytest.mark.anyio
@pytest.mark.parametrize("cause", ["slow", "endpoint"])
async def test_recalls_that_wait_hold_up_no_other(traffic, monkeypatch, settings, cause):
    if cause == "slow":
        monkeypatch.setattr(priority, "_RECALL_SECONDS", 0)
    else:
        settings.EMBEDDING_URL = "http://127.0.0.1/v1"
        traffic = Traffic()
    for name in ("first", "second", "third"):
        await traffic.arrive(name, RECALL)
    assert traffic.under_way == ["first", "second", "third"]


@pytest.mark.anyio
async def test_only_a_recall_that_waited_long_holds_jobs_back(traffic, monkeypatch):
    for name in ("first", "second", "third", "fourth"):
        await traffic.arrive(name, RECALL)
    await traffic.finish("first")
    assert not congestion.is_congested()

    monkeypatch.setattr(priority, "_CONGESTED_WAIT", 0)
    await traffic.finish("second")
    assert congestion.is_congested()


@pytest.mark.parametrize("age", [2 * FOR_EVER, -2 * FOR_EVER])
def test_congestion_ends_by_itself_even_if_the_clock_was_set_back(home, age):
    congestion.mark_congested()
    os.utime(home / "congested", (time.time() - age,) * 2)
    assert not congestion.is_congested()


@pytest.mark.django_db
def test_the_worker_takes_no_job_until_congestion_ends(home, monkeypatch):
    monkeypatch.setattr(congestion, "_LONGEST_PAUSE_SECONDS", FOR_EVER)
    monkeypatch.setattr(time, "sleep", lambda seconds: (home / "congested").unlink())
    congestion.mark_congested()
    assert worker._Broker().dequeue()
    assert not congestion.is_congested()


def test_lasting_congestion_does_not_stop_jobs(monkeypatch):
    monkeypatch.setattr(congestion, "_LONGEST_PAUSE_SECONDS", 0)
    congestion.mark_congested()
    congestion.pause_while_congested()
    assert congestion.is_congested()


def test_a_mark_that_cannot_be_written_fails_no_prompt(home):
    home.rmdir()
    congestion.mark_congested()
    assert not congestion.is_congested()
