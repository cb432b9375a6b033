"""`recollect up --detach`. Run as a module, this is the launcher that stays behind."""

import math
import subprocess
import sys
from pathlib import Path

import psutil

from config.launcher.children import describe_exit, python_command
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.files import open_private, read_from
from config.launcher.greeting import greet
from config.launcher.home import server_home
from config.launcher.processes import identify, wait_until
from config.launcher.signals import StopRequest, on_stop_signals
from config.launcher.state import ServerState, already_running, running_launcher
from config.launcher.up import up


@reports_errors
def up_detached() -> int:
    home = server_home()
    if running_launcher(home):
        raise already_running(home)
    log_path = home / "server.log"
    stop_request = StopRequest()
    with on_stop_signals(stop_request), open_private(log_path) as log:
        offset = log.tell()
        launcher = subprocess.Popen(
            python_command("config.launcher.background"),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        if state := _await_ready(home, launcher, stop_request):
            greet(
                home,
                str(state.url),
                state.owner,
                how_to_stop=f"It logs to {log_path}. `recollect stop` ends it.",
            )
            return 0
        launcher.terminate()
        status = launcher.wait()
    sys.stderr.write(read_from(log_path, offset))
    if status != 1:  # With status 1, the launcher has given its own reason.
        outcome = describe_exit(status) if status else "was stopped"
        raise LaunchError(f"The server {outcome} before it was ready.")
    return status


def _await_ready(
    home: Path, launcher: "subprocess.Popen[bytes]", stop_request: StopRequest
) -> ServerState | None:
    identity = identify(psutil.Process(launcher.pid))

    def ready_state() -> ServerState | None:
        state = ServerState.load(home)
        return state if state and state.launcher == identity and state.url else None

    # No limit of ours: the launcher has its own, and a migration takes as long as it takes.
    wait_until(lambda: stop_request or launcher.poll() is not None or ready_state(), math.inf)
    return ready_state()


if __name__ == "__main__":
    sys.exit(up(attended=False))
