"""`recollect up`, and its halves for several machines: `recollect web` and `recollect worker`.

Run as a module, this is the launcher that `recollect up --detach` leaves in the background.
"""

import sys
from contextlib import suppress

import psutil

from config import env
from config.launcher.address import Address
from config.launcher.autostart import enable_autostart
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.greeting import greet, unshown_password
from config.launcher.home import server_home
from config.launcher.postgres import connect, connection_parameters
from config.launcher.processes import find
from config.launcher.state import LauncherRecord, running
from config.launcher.supervisor import supervising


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
            greet(supervisor.home, server)
        supervisor.watch(server)
    return 0


@reports_errors
def web() -> int:
    address = Address(env.host(), env.port())
    with supervising("web") as supervisor:
        address.check_free()
        server = supervisor.start(web=address, worker=False)
        supervisor.announce(server)
        if unshown_password(supervisor.home):
            greet(supervisor.home, server)
        supervisor.watch(server)
    return 0


@reports_errors
def worker() -> int:
    with supervising("worker") as supervisor:
        server = supervisor.start(web=None, worker=True)
        supervisor.announce(server)
        supervisor.watch(server)
    return 0


@reports_errors
def check_worker() -> int:
    """Check that a worker runs and reaches the database.

    This avoids Django, which would cost a container seconds of processor time at every check.
    """
    env.database_url()  # A malformed one is reported first.
    home = server_home()
    if not (workers := running(home, "worker")):
        raise LaunchError(f"No worker runs from {home}. Start one with `recollect worker`.")
    if not any(map(_can_work, workers)):
        raise LaunchError("The worker's processes are stopped or gone. Restart it.")
    with connect(connection_parameters()):
        print("The worker is running, and reaches the database.")
    return 0


def _can_work(worker: LauncherRecord) -> bool:
    """Return whether the launcher has children, none suspended. One would block the rest."""
    with suppress(psutil.Error):
        launcher = find(worker.launcher)
        states = [child.status() for child in launcher.children(recursive=True)] if launcher else []
        return bool(states) and psutil.STATUS_STOPPED not in states
    return True  # A process was replaced just now.


if __name__ == "__main__":
    sys.exit(up(attended=False))
