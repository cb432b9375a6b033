"""`recollect web` and `recollect worker`: the halves of `up`, for several machines."""

import os
from contextlib import suppress

import psutil

from config.launcher.address import Address
from config.launcher.database_checks import check_database_url, connect
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.greeting import greet, unshown_password
from config.launcher.home import server_home
from config.launcher.postgres import embedded_database_settings, uses_embedded_database
from config.launcher.presence import Presence, running
from config.launcher.processes import find
from config.launcher.supervisor import supervising
from config.monitoring.logs import Console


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


def _can_work(worker: Presence) -> bool:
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
