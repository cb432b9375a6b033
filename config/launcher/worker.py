"""The worker: django-q2's cluster, made to recover from killed forks and database outages."""

import gc
import logging
import multiprocessing
import os
import signal
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any
from uuid import uuid4

from django_q.brokers.orm import ORM
from django_q.cluster import Sentinel
from django_q.conf import Conf
from django_q.queues import Queue
from django_q.tasks import async_task

# Before forking, so that the forks share these and a new one need not import them.
import memory.tasks  # noqa: F401
import tools.tasks  # noqa: F401
from config.launcher.congestion import pause_while_congested

# Not the lowest priority: a job may hold a lock that a request needs.
_NICENESS = 10

logger = logging.getLogger(__name__)


def work() -> None:
    """Run jobs until SIGTERM. This stands in for `qcluster`, which takes no other sentinel."""
    os.nice(_NICENESS)  # The web server runs first, because a prompt waits for its recall.
    # Linux may share the processors out among sessions first, and the worker has its own.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(_NICENESS))
    gc.freeze()  # Or a collection in a fork would copy the memory that it shares.
    context = multiprocessing.get_context("fork")
    stop, started = context.Event(), context.Event()
    sentinel = context.Process(target=lambda: _Sentinel(stop, started, uuid4(), _Broker()))
    sentinel.start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    sentinel.join()


class _Broker(ORM):  # type: ignore[misc]
    """Hands out jobs slowly while the web server is congested, and queues a sweep at first.

    A process first fetches jobs at start, and after the database failed. Both may have stranded
    jobs, which django-q2 would hand out again only after ten minutes.
    """

    _has_swept = False

    def dequeue(self) -> Any:
        if not self._has_swept:
            async_task("memory.tasks.sweep")
            self._has_swept = True
        pause_while_congested()
        return super().dequeue()


class _Sentinel(Sentinel):  # type: ignore[misc]
    def reincarnate(self, process: BaseProcess) -> None:
        """Replace a fork that has ended. If a signal killed it, replace all forks and queues.

        An idle fork holds its queue's lock, for which the others would then wait for ever.
        No signal or setting of django-q2 tells of a fork's death, hence this override.
        """
        forks = [*self.pool, self.monitor, self.pusher]
        if process not in forks:
            return
        if (process.exitcode or 0) >= 0:
            super().reincarnate(process)
            return
        logger.error("A process of the worker was killed, so all of them start again.")
        for fork in forks:
            fork.kill()
            fork.join()
        self.task_queue, self.result_queue = Queue(maxsize=Conf.QUEUE_LIMIT), Queue()
        self.spawn_cluster()
