"""Gives each job a line in the log, under the id of the request that queued it."""

import logging
import sys
import time
from typing import Any

from django_q import worker
from django_q.signals import post_execute_in_worker, pre_enqueue, pre_execute

from config.monitoring.logs import Trace, current_request_id, current_trace, describe_error

logger = logging.getLogger(__name__)


def pass_on_request_ids() -> None:
    """Store the current request's id in each job that is queued."""
    pre_enqueue.connect(_add_request_id)


def log_jobs() -> None:
    """Log the outcome of each job. Call this before the worker forks."""
    job_logger = _JobLogger()
    pre_execute.connect(job_logger.begin, weak=False)
    post_execute_in_worker.connect(job_logger.end, weak=False)
    # The signals carry only the exception's text. An error reporter sees the exception itself, but
    # django-q2's setting finds reporters only among the entry points of installed packages.
    worker.error_reporter = job_logger
    # Ours replaces django-q2's own line for a failure.
    logging.getLogger("django-q").addFilter(lambda record: record.funcName != "monitor")


def _add_request_id(task: dict[str, Any], **_: Any) -> None:
    task["request_id"] = current_request_id()


class _JobLogger:
    """Holds the state of one job, since each fork runs one at a time."""

    _began = 0.0
    _error: BaseException | None = None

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
            failure = describe_error(error)
            task["result"] = "\n  ".join([failure["type"], *failure["frames"]])
