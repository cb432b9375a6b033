"""`recollect up`: start the database, the worker and the web server, and watch over them."""

import json
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from config.launcher.address import Address
from config.launcher.children import Child, describe_exit, stop_children
from config.launcher.database_checks import check_database_url
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.files import locked_if_free
from config.launcher.greeting import greet
from config.launcher.home import secret_key, server_home
from config.launcher.postgres import embedded_cluster, embedded_database, uses_embedded_database
from config.launcher.processes import identify, is_alive
from config.launcher.signals import StopRequest, Terminal, on_stop_signals
from config.launcher.state import SERVER_LOCK, ServerState, already_running, clear_state

_HEALTHY_SECONDS = 120
_GRACE_SECONDS = 8  # With the database's stop, within the 10 s that container engines allow.
_STARTING_POLL_SECONDS = 0.05
_RUNNING_POLL_SECONDS = 0.25
_RECORD_SECONDS = 5


class _Stopped(Exception):
    """Somebody asked us to stop."""


@reports_errors
def up(*, attended: bool = True) -> int:
    """Serve until asked to stop. Unattended, the greeting is left to whoever started us."""
    stop_request = StopRequest()
    with on_stop_signals(stop_request), suppress(_Stopped), ExitStack() as cleanup:
        address = Address.from_environment()
        check_database_url()
        launcher = _Launcher(server_home(), stop_request, cleanup)
        launcher.claim_home()
        address.listen().close()  # Fail before the slow steps, yet keep no caller waiting on them.
        launcher.start(address)
        if attended:
            greet(launcher.home, launcher.state, how_to_stop="Press Ctrl-C to stop it.")
        launcher.supervise()
    return 0


class _Launcher:
    """Whatever it starts, it puts on `cleanup`, which undoes the steps in reverse."""

    def __init__(self, home: Path, stop_request: StopRequest, cleanup: ExitStack) -> None:
        self.home = home
        self.state = ServerState(launcher=identify(psutil.Process()))
        self._stop_request = stop_request
        self._terminal = Terminal()
        self._cleanup = cleanup
        self._postmaster: psutil.Process | None = None
        self._services: list[Child] = []

    def claim_home(self) -> None:
        if not self._cleanup.enter_context(locked_if_free(self.home / SERVER_LOCK)):
            raise already_running(self.home)
        clear_state(self.home)
        self.state.save(self.home)
        self._cleanup.callback(clear_state, self.home)
        secret_key()

    def start(self, address: Address) -> None:
        print("Starting Recollect...", flush=True)
        if uses_embedded_database():
            self._postmaster = self._cleanup.enter_context(embedded_database(self.home))
        self._check()
        url, owner = self._prepare()
        self._cleanup.callback(self._stop_services)
        with address.listen() as listener:
            self._services.append(Child("web", self.home, listener.fileno()))
        self._services.append(Child("worker", self.home))
        self._await_health(address, url)
        self._record(replace(self.state, url=url, owner=owner))

    def supervise(self) -> None:
        while True:
            for _ in range(int(_RECORD_SECONDS / _RUNNING_POLL_SECONDS)):
                self._check()
                time.sleep(_RUNNING_POLL_SECONDS)
            with suppress(OSError):  # A full disk is no reason to stop answering.
                self._record(self.state)

    def _prepare(self) -> tuple[str, str]:
        """Migrate and make the owner, in a child: it can be interrupted, and we stay small."""
        with tempfile.TemporaryFile(dir=self.home) as file:
            child = Child("prepare", self.home, file.fileno())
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
        return report["url"], report["owner"]

    def _await_health(self, address: Address, url: str) -> None:
        deadline = time.monotonic() + _HEALTHY_SECONDS

        def is_healthy() -> bool:
            status = _health_status(address, url)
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
                f"See {embedded_cluster(self.home).log}, then start it again."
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

    def _record(self, state: ServerState) -> None:
        """Save the state with the current children. The worker replaces its forks now and then."""
        children = []
        for service in self._services:
            for process in service.family():
                with suppress(psutil.NoSuchProcess):
                    children.append(identify(process))
        state = replace(state, children=children)
        if state != self.state:
            state.save(self.home)
            self.state = state


def _health_status(address: Address, url: str) -> int | None:
    with closing(HTTPConnection(address.local_host, address.port, timeout=2)) as connection:
        try:
            # The public name is the one that Django is sure to accept.
            connection.request("GET", "/healthz", headers={"Host": urlsplit(url).netloc})
            return connection.getresponse().status
        except (OSError, HTTPException):
            return None
