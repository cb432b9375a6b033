"""Starts the database and the child processes that a command asks for, and watches over them."""

import json
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import psutil

from config.launcher.errors import LaunchError
from config.launcher.home import secret_key, server_home, trim_output
from config.launcher.postgres import (
    check_database_url,
    embedded_cluster,
    embedded_database,
    external_database,
    uses_embedded_database,
)
from config.launcher.processes import (
    Child,
    StopRequest,
    Terminal,
    describe_exit,
    identify,
    is_alive,
    on_stop_signals,
    stop_children,
)
from config.launcher.state import OUTPUT, Address, ServiceRecord, announced
from config.monitoring.logs import Console, log_to_file_only, start_logging
from recollect_client import __version__

_HEALTHY_SECONDS = 120
_GRACE_SECONDS = 8  # With the database's stop, within the 10 s that container engines allow.
_STARTING_POLL_SECONDS = 0.05
_RUNNING_POLL_SECONDS = 0.25
_ROUND_SECONDS = 5

logger = logging.getLogger(__name__)


class _Stopped(Exception):
    """Somebody asked us to stop."""


class Started(NamedTuple):
    url: str
    owner: str | None  # Only where a web server runs.
    model: str


@contextmanager
def supervising(command: str, console: Console) -> Iterator["Supervisor"]:
    """A request to stop leaves the block, and ends all that was started in it."""
    stop_request = StopRequest()
    with on_stop_signals(stop_request), ExitStack() as cleanup:
        check_database_url()
        supervisor = Supervisor(stop_request, cleanup, console)
        start_logging(supervisor.home, command, console)
        try:
            yield supervisor
        except _Stopped:
            logger.info("Recollect is stopping.")
        except LaunchError as error:
            log_to_file_only(logger, str(error))  # The command prints it.
            raise


class Supervisor:
    """Whatever it starts, it puts on `cleanup`, which undoes the steps in reverse."""

    def __init__(self, stop_request: StopRequest, cleanup: ExitStack, console: Console) -> None:
        self._console = console
        self.home = server_home()
        self.cleanup = cleanup
        self._stop_request = stop_request
        self._terminal = Terminal()
        self._postmaster: psutil.Process | None = None
        self._services: list[Child] = []

    def start(self, *, web: Address | None, worker: bool) -> Started:
        secret_key()
        if uses_embedded_database():
            self._postmaster = self.cleanup.enter_context(embedded_database(self.home))
        self._check()
        started = self._prepare(with_owner=web is not None)
        self.cleanup.callback(self._stop_services)
        if web:
            with web.listen() as listener:
                self._services.append(Child("web", self.home, self._console, listener.fileno()))
        if worker:
            self._services.append(Child("worker", self.home, self._console))
        if web:
            self._await_health(web, started.url)
        presence = ServiceRecord(
            [service.role for service in self._services],
            url=started.url,
            model=started.model,
            local_host=web.local_host if web else None,
            port=web.port if web else None,
            database=external_database(),
        )
        self.cleanup.enter_context(announced(self.home, presence))
        logger.info("Recollect %s has started, for %s.", __version__, started.url)
        return started

    def watch(self) -> None:
        """Watch for a few seconds. Call it in a loop."""
        trim_output(self.home / OUTPUT)
        if self._postmaster:
            trim_output(self._postgres_log)
        deadline = time.monotonic() + _ROUND_SECONDS
        while time.monotonic() < deadline:
            self._check()
            time.sleep(_RUNNING_POLL_SECONDS)

    def children(self) -> list[str]:
        """The current ones: the worker replaces its forks now and then."""
        identities = []
        for service in self._services:
            for process in service.family():
                with suppress(psutil.NoSuchProcess):
                    identities.append(identify(process))
        return identities

    @cached_property
    def _postgres_log(self) -> Path:
        return embedded_cluster(self.home).log

    def _prepare(self, *, with_owner: bool) -> Started:
        """Migrate and make the owner, in a child: it can be interrupted, and we stay small."""
        with tempfile.TemporaryFile(dir=self.home) as file:
            child = Child(
                "prepare" if with_owner else "migrate", self.home, self._console, file.fileno()
            )
            try:
                self._wait_for(child.has_ended)
            finally:
                status = child.finish()
            if status != 0:
                raise LaunchError(
                    f"The {child.description} {describe_exit(status)}. Its output is above."
                )
            file.seek(0)
            report = json.load(file)
        if "error" in report:
            raise LaunchError(report["error"])
        return Started(**report)

    def _await_health(self, address: Address, url: str) -> None:
        deadline = time.monotonic() + _HEALTHY_SECONDS

        def is_healthy() -> bool:
            status, _ = address.ask_health(url)
            if status == HTTPStatus.SERVICE_UNAVAILABLE and time.monotonic() < deadline:
                return False  # On a busy machine, its first connections take a while.
            if status not in (None, HTTPStatus.OK):
                raise LaunchError(f"/healthz answered {status}. The web server's output is above.")
            if status is None and time.monotonic() > deadline:
                raise LaunchError(f"The web server did not answer within {_HEALTHY_SECONDS} s.")
            return status is not None

        self._wait_for(is_healthy)

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._check()
            time.sleep(_STARTING_POLL_SECONDS)
        self._check()

    def _check(self) -> None:
        if self._stop_request or self._terminal.has_hung_up():
            raise _Stopped
        if self._has_lost_database():
            raise LaunchError(
                "PostgreSQL ended unexpectedly, so Recollect has stopped. "
                f"See {self._postgres_log}, then start it again."
            )
        for service in self._services:
            if service.has_ended():
                raise LaunchError(
                    f"The {service.description} {describe_exit(service.finish())}, so Recollect "
                    "has stopped. See its output above, then start it again."
                )

    def _has_lost_database(self) -> bool:
        return self._postmaster is not None and not is_alive(self._postmaster)

    def _stop_services(self) -> None:
        # Without a database there is no work that they could finish.
        stop_children(self._services, 0 if self._has_lost_database() else _GRACE_SECONDS)
