"""`recollect up --detach`. Run as a module, this is the launcher that stays behind."""

import math
import subprocess
import sys
from pathlib import Path

import psutil

from config.launcher.errors import LaunchError, reports_errors
from config.launcher.home import open_private, read_from, server_home, trim_output
from config.launcher.processes import (
    StopRequest,
    describe_exit,
    identify,
    on_stop_signals,
    python_command,
    wait_until,
)
from config.launcher.services import greet, up
from config.launcher.state import OUTPUT, ServerState, running, running_launcher

_HOW_TO_STOP = "`recollect logs` shows what it does, and `recollect stop` ends it."


@reports_errors
def up_detached() -> int:
    home = server_home()
    if _greet_running_server(home):
        return 0
    log_path = home / OUTPUT
    trim_output(log_path)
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
                how_to_stop=_HOW_TO_STOP,
            )
            return 0
        launcher.terminate()
        status = launcher.wait()
    if not stop_request and _greet_running_server(home):  # Another start won the race.
        return 0
    sys.stderr.write(read_from(log_path, offset))
    if status != 1:  # With status 1, the launcher has given its own reason.
        outcome = describe_exit(status) if status else "was stopped"
        raise LaunchError(f"The server {outcome} before it was ready.")
    return status


def _greet_running_server(home: Path) -> bool:
    """Wait out a launcher that is starting or stopping, and return whether it now serves."""

    def ready_state() -> ServerState | None:
        state = ServerState.load(home)
        launchers = [web.launcher for web in running(home, "web")]
        return state if state and state.url and state.launcher in launchers else None

    wait_until(lambda: not running_launcher(home) or ready_state(), math.inf)
    if state := ready_state():
        note = "It was already running, and keeps the settings that it started with."
        greet(home, str(state.url), state.owner, how_to_stop=f"{note}\n{_HOW_TO_STOP}")
    return state is not None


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
