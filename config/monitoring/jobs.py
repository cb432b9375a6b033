"""Gives each job a line in the log, under the id of the request that queued it."""

import logging
import sys
import time
from importlib import import_module
from typing import Any

from django_q.signals import post_execute_in_worker, pre_enqueue, pre_execute

from config.monitoring.logs import Trace, current_request_id, current_trace, describe

logger = logging.getLogger(__name__)


def pass_on_request_ids() -> None:
    pre_enqueue.connect(_stamp)


def log_jobs() -> None:
    """Call this before the worker forks."""
    watcher = _Watcher()
    pre_execute.connect(watcher.begin, weak=False)
    post_execute_in_worker.connect(watcher.end, weak=False)
    # The only hook that sees the exception itself. Its setting would need an installed plugin.
    vars(import_module("django_q.worker"))["error_reporter"] = watcher
    # django-q2's own line for a failure has the exception's message.
    logging.getLogger("django-q").addFilter(lambda record: record.funcName != "monitor")


def _stamp(task: dict[str, Any], **_: Any) -> None:
    task["request_id"] = current_request_id()


class _Watcher:
    """Each fork runs one job at a time."""

    def __init__(self) -> None:
        self._began = 0.0
        self._error: BaseException | None = None

    def begin(self, task: dict[str, Any], **_: Any) -> None:
        current_trace.set(Trace(task.get("request_id")))
        self._began = time.perf_counter()

    def report(self) -> None:
        self._error = sys.exception()

    def end(self, task: dict[str, Any], **_: Any) -> None:
        error, self._error = self._error, None
        fields = {
            "job": str(task["func"]),
            "job_id": task["id"],
            "outcome": "failed" if error else "done",
            "duration_ms": round((time.perf_counter() - self._began) * 1000, 1),
        }
        level = logging.ERROR if error else logging.INFO
        logger.log(level, "job", exc_info=error, extra={"fields": fields})
        current_trace.set(None)
        if error:
            # The result is stored, where no erasure would find the text that it quotes.
            failure = describe(error)
            task["result"] = "\n  ".join([failure["type"], *failure["frames"]])
