"""The web server: one process loads the application, and its forks serve on one socket.

Forks share the memory of all that was imported, and a replacement is ready at once. Uvicorn's own
workers would each import everything again.
"""

import logging
import multiprocessing
import signal
import socket
import threading
import time
from multiprocessing.process import BaseProcess

import uvicorn
from django.conf import settings

from config.launcher.processes import StopRequest, describe_exit
from config.monitoring import reports
from config.monitoring.requests import Application
from memory.search.vectors import embed_once_model_is_ready

_FINISH_REQUESTS_SECONDS = 5
_POLL_SECONDS = 0.25  # This also keeps a fork that dies at once from taking a whole core.

logger = logging.getLogger(__name__)


class WebServer:
    """Until it forks, this process must start no thread and open no database connection."""

    def __init__(self, application: Application, listener: socket.socket) -> None:
        self._listener = listener
        self._stop_request = StopRequest()
        self._configuration = uvicorn.Config(
            application,
            lifespan="off",
            ws="none",
            forwarded_allow_ips=settings.TRUSTED_PROXIES,
            access_log=False,  # Query strings hold what people search for.
            log_config=None,
            timeout_graceful_shutdown=_FINISH_REQUESTS_SECONDS,
        )
        self._configuration.load()

    def run(self, processes: int) -> None:
        """Keep that many forks serving until SIGTERM, then let them finish their requests."""
        signal.signal(signal.SIGTERM, self._stop_request)
        reports.share_among(processes)
        forks = [self._fork(number) for number in range(processes)]
        while not self._stop_request:
            for number, fork in enumerate(forks):
                if (status := fork.exitcode) is not None:
                    logger.error("A web process %s, and is replaced.", describe_exit(status))
                    fork.close()
                    forks[number] = self._fork(number)
            time.sleep(_POLL_SECONDS)
        self._listener.close()  # Or callers would wait at a port that nobody serves.
        for fork in forks:
            fork.terminate()
        for fork in forks:
            fork.join()

    def _fork(self, number: int) -> BaseProcess:
        fork = multiprocessing.get_context("fork").Process(target=self._serve, args=[number])
        fork.start()
        return fork

    def _serve(self, number: int) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if self._stop_request:
            return
        reports.take_over(number)
        threading.Thread(target=reports.keep_current, name="report", daemon=True).start()
        embed_once_model_is_ready()
        uvicorn.Server(self._configuration).run(sockets=[self._listener])
