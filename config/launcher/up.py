"""`recollect up`: the database, the worker and the web server, as this data folder's one server."""

from contextlib import suppress
from dataclasses import replace

import psutil

from config.launcher.address import Address
from config.launcher.autostart import record_start
from config.launcher.errors import reports_errors
from config.launcher.files import locked_if_free
from config.launcher.greeting import greet
from config.launcher.processes import identify
from config.launcher.state import SERVER_LOCK, ServerState, already_running, clear_state
from config.launcher.supervisor import Supervisor, supervising
from config.monitoring.logs import Console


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
