"""The worker: django-q2's cluster, with a guard that gets over killed forks and lost databases."""

import logging
import os
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

from django.core.management import call_command
from django.db import Error, connections
from django_q import cluster
from django_q.conf import Conf
from django_q.queues import Queue
from django_q.tasks import async_task

# Not the lowest priority: a job may hold a lock that a request needs.
_NICENESS = 10

logger = logging.getLogger(__name__)


class _Guard(cluster.Sentinel):  # type: ignore[misc]
    def spawn_pusher(self) -> BaseProcess:
        """That is at start, and after the database has failed. Both may have stranded work."""
        # Django-q2 itself would hand out the jobs that were under way only after ten minutes.
        with suppress(Error):
            async_task("memory.tasks.sweep")
        connections.close_all()
        pusher: BaseProcess = super().spawn_pusher()
        return pusher

    def reincarnate(self, process: BaseProcess) -> None:
        forks = [*self.pool, self.monitor, self.pusher]
        if process not in forks:
            return
        if (process.exitcode or 0) >= 0:
            super().reincarnate(process)
            return
        # An idle fork holds its queue's lock, for which the others would now wait for ever.
        logger.error("A process of the worker was killed, so all of them start again.")
        for fork in forks:
            fork.kill()
            fork.join()
        self.task_queue, self.result_queue = Queue(maxsize=Conf.QUEUE_LIMIT), Queue()
        self.spawn_cluster()


def work() -> None:
    _give_way()
    # Django-q2 has no setting for its guard.
    cluster.Sentinel = _Guard
    call_command("qcluster")


def _give_way() -> None:
    """A prompt waits for its recall, so that comes before any job."""
    os.nice(_NICENESS)
    # Linux may share the processors out among sessions first, and the worker has its own.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(_NICENESS))
