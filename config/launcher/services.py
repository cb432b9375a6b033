"""`recollect up`: the database, the worker and the web server, as this data folder's one server.

`recollect web` and `recollect worker`: the halves of `up`, for several machines.

Tells the operator where the server is and how to sign in.

A generated password waits in a private file until a command with somebody to tell has shown it.
So it outlives a start that fails, and never passes through the background server's log.
"""

import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from config.launcher.autostart import record_start
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.home import locked_if_free, read_record, server_home, write_record
from config.launcher.postgres import (
    check_database_url,
    connect,
    embedded_database_settings,
    uses_embedded_database,
)
from config.launcher.processes import find, identify
from config.launcher.state import (
    SERVER_LOCK,
    Address,
    ServerState,
    ServiceRecord,
    already_running,
    clear_state,
    running,
)
from config.launcher.supervisor import Supervisor, supervising
from config.monitoring.logs import Console

_UNSHOWN_PASSWORD = "first-password.json"


@reports_errors
def up(*, attended: bool = True) -> int:
    """Serve until asked to stop. Unattended, the greeting is left to whoever started us."""
    address = Address.from_environment()
    with supervising("up", Console.CALM) as supervisor:
        home, state = supervisor.home, _claim_home(supervisor)
        address.listen().close()  # Fail before the slow steps, yet keep no caller waiting on them.
        print("Starting Recollect...", flush=True)
        url, owner, _ = supervisor.start(web=address, worker=True)
        record_start(home, address, url)
        state = replace(state, url=url, owner=owner, children=supervisor.children())
        state.save(home)
        if attended:
            greet(home, url, owner, how_to_stop="Press Ctrl-C to stop it.")
        while True:
            supervisor.watch()
            if (current := replace(state, children=supervisor.children())) != state:
                with suppress(OSError):  # A full disk is no reason to stop answering.
                    current.save(home)
                    state = current
    return 0


def _claim_home(supervisor: Supervisor) -> ServerState:
    home = supervisor.home
    if not supervisor.cleanup.enter_context(locked_if_free(home / SERVER_LOCK)):
        raise already_running(home)
    clear_state(home)
    state = ServerState(launcher=identify(psutil.Process()))
    state.save(home)
    supervisor.cleanup.callback(clear_state, home)
    return state


@reports_errors
def web() -> int:
    address = Address.from_environment()
    with supervising("web", Console.JSON) as supervisor:
        address.listen().close()
        url, owner, _ = supervisor.start(web=address, worker=False)
        if unshown_password(supervisor.home):
            greet(supervisor.home, url, owner, how_to_stop="Press Ctrl-C to stop it.")
        while True:
            supervisor.watch()
    return 0


@reports_errors
def worker() -> int:
    with supervising("worker", Console.JSON) as supervisor:
        supervisor.start(web=None, worker=True)
        while True:
            supervisor.watch()
    return 0


@reports_errors
def check_worker() -> int:
    """Without Django, which would cost a container seconds of processor time at every check."""
    check_database_url()
    home = server_home()
    if not (workers := running(home, "worker")):
        raise LaunchError(f"No worker runs from {home}. Start one with `recollect worker`.")
    if not any(map(_can_work, workers)):
        raise LaunchError("The worker's processes are stopped or gone. Restart it.")
    with connect(_database_parameters()):
        print("The worker is running, and reaches the database.")
    return 0


def _can_work(worker: ServiceRecord) -> bool:
    """Whether its launcher has children, none of which is suspended. One would block the rest."""
    with suppress(psutil.Error):
        launcher = find(worker.launcher)
        states = [child.status() for child in launcher.children(recursive=True)] if launcher else []
        return bool(states) and psutil.STATUS_STOPPED not in states
    return True  # A process was replaced just now.


def _database_parameters() -> dict[str, str]:
    if not uses_embedded_database():
        return {"conninfo": os.environ["DATABASE_URL"]}
    embedded = embedded_database_settings()
    return {"dbname": embedded.pop("NAME")} | {name.lower(): v for name, v in embedded.items()}


def keep_password(home: Path, password: str) -> None:
    write_record(home / _UNSHOWN_PASSWORD, {"password": password})


def unshown_password(home: Path) -> str | None:
    record = read_record(home / _UNSHOWN_PASSWORD)
    return str(record["password"]) if record else None


def forget_password(home: Path) -> None:
    (home / _UNSHOWN_PASSWORD).unlink(missing_ok=True)


def greet(home: Path, url: str, owner: str | None, *, how_to_stop: str) -> None:
    password = unshown_password(home)
    if password:
        about_password = f"{password}\n            (shown only this once: keep it now)"
    else:
        about_password = f"to reset it, run `recollect manage changepassword {owner}`"
    print(
        f"\nRecollect is running at {url}\n\n"
        f"  Sign in:  {url}/accounts/login/\n"
        f"  Username: {owner}\n"
        f"  Password: {about_password}\n"
        f"  Data:     {home}\n\n"
        f"{how_to_stop}",
        flush=True,
    )
    if password and not _output_is_discarded():
        forget_password(home)


def _output_is_discarded() -> bool:
    return sys.stdout is None or os.path.samestat(
        os.fstat(sys.stdout.fileno()), Path(os.devnull).stat()
    )
