"""`recollect up`, and its halves for several machines: `recollect web` and `recollect worker`.

Each starts the database and the child processes that it needs, and watches over them. Run as a
module, this is the launcher that `recollect up --detach` leaves in the background.
"""

import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from http import HTTPStatus
from pathlib import Path

import psutil

from config import env
from config.launcher import postgres, processes, state
from config.launcher.address import Address
from config.launcher.autostart import enable_autostart
from config.launcher.capacity import Capacity
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.home import secret_key, server_home, trim_output
from config.launcher.processes import describe_exit, is_alive, signal_and_wait
from config.launcher.state import LauncherRecord
from config.monitoring.logs import Console, start_logging
from recollect_client import __version__

_HEALTHY_SECONDS = 120
_GRACE_SECONDS = 8  # With the database's stop, within the 10 s that container engines allow.
_STARTING_POLL_SECONDS = 0.05
_RUNNING_POLL_SECONDS = 0.25
_ROUND_SECONDS = 5
_HOW_TO_STOP = "Press Ctrl-C to stop it."

logger = logging.getLogger("config.launcher.supervisor")  # `__name__` may be "__main__".


@reports_errors
def up(*, attended: bool = True) -> int:
    """Serve until asked to stop. Unattended, the greeting is left to whoever started us."""
    address = Address(env.host(), env.port())
    with supervising("up") as supervisor:
        address.check_free()
        print("Starting Recollect...", flush=True)
        server = supervisor.start(web=address, worker=True)
        enable_autostart(supervisor.home, address, server.url)
        supervisor.announce(server)
        if attended:
            state.greet(supervisor.home, server, _HOW_TO_STOP)
        supervisor.watch(server)
    return 0


@reports_errors
def serve(role: str) -> int:
    """Run only the "web" server or only the "worker", until asked to stop."""
    address = Address(env.host(), env.port()) if role == "web" else None
    with supervising(role) as supervisor:
        if address:
            address.check_free()
        server = supervisor.start(web=address, worker=role == "worker")
        supervisor.announce(server)
        if address and state.unshown_password(supervisor.home):
            state.greet(supervisor.home, server, _HOW_TO_STOP)
        supervisor.watch(server)
    return 0


@reports_errors
def check_worker() -> int:
    """Check that a worker runs and reaches the database.

    This avoids Django, which would cost a container seconds of processor time at every check.
    """
    env.database_url()  # A malformed one is reported first.
    home = server_home()
    if not (workers := state.running(home, "worker")):
        raise LaunchError(f"No worker runs from {home}. Start one with `recollect worker`.")
    if not any(map(_can_work, workers)):
        raise LaunchError("The worker's processes are stopped or gone. Restart it.")
    with postgres.connect(postgres.connection_parameters()):
        print("The worker is running, and reaches the database.")
    return 0


def _can_work(worker: LauncherRecord) -> bool:
    """Return whether the launcher has children, none suspended. One would block the rest."""
    with suppress(psutil.Error):
        launcher = processes.find(worker.launcher)
        states = [child.status() for child in launcher.children(recursive=True)] if launcher else []
        return bool(states) and psutil.STATUS_STOPPED not in states
    return True  # A process was replaced just now.


class _Stopped(Exception):
    """Somebody asked us to stop."""


@contextmanager
def supervising(command: str) -> Iterator["Supervisor"]:
    """Yield a supervisor for "up", "web" or "worker".

    A request to stop leaves the block, and ends all that was started in it.
    """
    stop_request = processes.StopRequest()
    console = Console.PLAIN if command == "up" else Console.JSON
    register = state.register_up if command == "up" else state.register_service
    with processes.on_stop_signals(stop_request), ExitStack() as cleanup:
        for setting in (env.database_url, env.web_processes, env.job_workers):
            setting()  # Report a malformed one before anything is made.
        home = server_home()
        start_logging(home, command, console)
        try:
            record_path = cleanup.enter_context(register(home))
            yield Supervisor(home, record_path, console, stop_request, cleanup)
        except _Stopped:
            logger.info("Recollect is stopping.")
        except LaunchError as error:
            logger.error("%s", error, extra={"file_only": True})  # The command prints it.
            raise


@dataclass
class Supervisor:
    """Puts whatever it starts on `cleanup`, which undoes the steps in reverse."""

    home: Path
    record_path: Path
    console: Console
    stop_request: processes.StopRequest
    cleanup: ExitStack

    def __post_init__(self) -> None:
        self._terminal = processes.Terminal()
        self._postmaster: psutil.Process | None = None
        self._services: list[_Child] = []

    def start(self, *, web: Address | None, worker: bool) -> LauncherRecord:
        """Start the database, migrate it and start the services. Return the record to announce."""
        secret_key()
        if not env.database_url():
            self._postmaster = self.cleanup.enter_context(postgres.embedded_database(self.home))
        self._check()
        record, capacity = self._prepare("prepare" if web else "migrate")
        self.cleanup.callback(self._stop_services)
        if web:
            self._start_web(web, capacity)
        if worker:
            self._start_worker(capacity)
        if web:
            self._await_health(web, record.url)
            record = replace(record, local_host=web.local_host, port=web.port)
        roles = [service.role for service in self._services]
        return replace(record, roles=roles, children=self._children())

    def _start_web(self, address: Address, capacity: Capacity) -> None:
        count = env.web_processes() or capacity.web_processes
        logger.info("Web processes: %d.", count)
        if count > max(1, capacity.connectable_processes):
            logger.warning(
                "%d busy web processes need more than the database's %d connections. Lower "
                "RECOLLECT_WEB_PROCESSES, raise max_connections, or use a connection pooler.",
                count,
                capacity.connections,
            )
        with address.listen() as listener:
            self._services.append(
                _Child("web", self.home, self.console, listener.fileno(), forks=count)
            )

    def _start_worker(self, capacity: Capacity) -> None:
        count = env.job_workers() or capacity.job_workers
        logger.info("Job workers: %d.", count)
        self._services.append(_Child("worker", self.home, self.console, forks=count))

    def announce(self, record: LauncherRecord) -> None:
        """Tell other commands that the services are ready, until they begin to stop."""
        record.save(self.record_path)
        self.cleanup.callback(self._update, replace(record, roles=[]))
        logger.info("Recollect %s has started, for %s.", __version__, record.url)

    def watch(self, record: LauncherRecord) -> None:
        """Watch the processes, until one of them ends or we are asked to stop."""
        while True:
            trim_output(self.home / state.OUTPUT)
            if self._postmaster:
                trim_output(self._postgres_log)
            deadline = time.monotonic() + _ROUND_SECONDS
            while time.monotonic() < deadline:
                self._check()
                time.sleep(_RUNNING_POLL_SECONDS)
            if self._children() != record.children:  # Forks are replaced now and then.
                record = self._update(record)

    def _update(self, record: LauncherRecord) -> LauncherRecord:
        """Save a record with the present children. Return it unchanged if that fails."""
        current = replace(record, children=self._children())
        try:
            current.save(self.record_path)
        except OSError:  # A full disk is no reason to stop answering.
            return record
        return current

    def _children(self) -> list[str]:
        identities = []
        for service in self._services:
            for process in processes.group_members(service.process.pid):
                with suppress(psutil.NoSuchProcess):
                    identities.append(processes.identify(process))
        return identities

    @cached_property
    def _postgres_log(self) -> Path:
        return postgres.embedded_cluster(self.home).log

    def _prepare(self, role: str) -> tuple[LauncherRecord, Capacity]:
        """Migrate in a child, which can be interrupted and keeps Django out of this process."""
        with tempfile.TemporaryFile(dir=self.home) as file:
            child = _Child(role, self.home, self.console, file.fileno())
            try:
                self._wait_for(child.has_ended)
            finally:
                status = child.finish()
            if status != 0:
                raise LaunchError(
                    f"The database migration {describe_exit(status)}. Its output is above."
                )
            file.seek(0)
            report = json.load(file)
        if "error" in report:
            raise LaunchError(report["error"])
        capacity = Capacity.measure(report.pop("connections"))
        return LauncherRecord(**report, database=env.database_label()), capacity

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
        if self.stop_request or self._terminal.has_hung_up():
            raise _Stopped
        if self._has_lost_database():
            raise LaunchError(
                "PostgreSQL ended unexpectedly, so Recollect has stopped. "
                f"See {self._postgres_log}, then start it again."
            )
        for service in self._services:
            if service.has_ended():
                name = "web server" if service.role == "web" else service.role
                raise LaunchError(
                    f"The {name} {describe_exit(service.finish())}, so Recollect "
                    "has stopped. See its output above, then start it again."
                )

    def _has_lost_database(self) -> bool:
        return self._postmaster is not None and not is_alive(self._postmaster)

    def _stop_services(self) -> None:
        # Without a database there is no work that they could finish.
        grace = 0 if self._has_lost_database() else _GRACE_SECONDS
        signal_and_wait([service.process for service in self._services], signal.SIGTERM, grace)
        for service in self._services:
            service.finish()


class _Child:
    """Runs one role of `config.launcher.child`.

    It leads a process group of its own. Ctrl-C thus reaches only the launcher, which stops things
    in order, and forks can be found after their parent has died. The child is not collected until
    `finish`, which keeps the group's id from being handed out again.
    """

    def __init__(self, role: str, home: Path, console: Console, *fds: int, forks: int = 0) -> None:
        self.role = role
        self._popen = subprocess.Popen(
            processes.python_command("config.launcher.child", console, role, *map(str, fds)),
            stdin=subprocess.PIPE,
            env=env.for_child(role, home, forks),
            pass_fds=fds,
            start_new_session=True,
        )
        self.process = psutil.Process(self._popen.pid)

    def has_ended(self) -> bool:
        return not is_alive(self.process)

    def finish(self) -> int:
        """Kill what remains of the group, and return the child's exit status."""
        if self._popen.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # macOS, when only zombies remain.
                os.killpg(self._popen.pid, signal.SIGKILL)
            signal_and_wait(processes.group_members(self._popen.pid), signal.SIGKILL, seconds=10)
            self._popen.communicate()
        return self._popen.wait()


if __name__ == "__main__":
    sys.exit(up(attended=False))
