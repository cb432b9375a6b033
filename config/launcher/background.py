"""`recollect up --detach`: start the launcher in the background, and wait until it serves."""

import math
import subprocess
import sys
from pathlib import Path

import psutil

from config.launcher.errors import LaunchError, reports_errors
from config.launcher.greeting import greet
from config.launcher.home import open_output, read_output, server_home, trim_output
from config.launcher.processes import (
    StopRequest,
    describe_exit,
    identify,
    on_stop_signals,
    python_command,
    wait_until,
)
from config.launcher.state import OUTPUT, LauncherRecord, running, running_launcher, up_record

_HOW_TO_STOP = "`recollect logs` shows what it does, and `recollect stop` ends it."
_ALREADY_RUNNING = "It was already running, and keeps the settings that it started with."


@reports_errors
def up_detached() -> int:
    home = server_home()
    if _greet_running_server(home):
        return 0
    log_path = home / OUTPUT
    trim_output(log_path)
    stop_request = StopRequest()
    with on_stop_signals(stop_request), open_output(log_path) as log:
        offset = log.tell()
        launcher = subprocess.Popen(
            python_command("config.launcher.services"),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        identity = identify(psutil.Process(launcher.pid))

        def ours() -> LauncherRecord | None:
            server = _serving(home)
            return server if server and server.launcher == identity else None

        # No limit of ours: the launcher has its own, and a migration takes as long as it takes.
        wait_until(lambda: stop_request or launcher.poll() is not None or ours(), math.inf)
        if server := ours():
            greet(home, server, _HOW_TO_STOP)
            return 0
        launcher.terminate()
        status = launcher.wait()
    if not stop_request and _greet_running_server(home):  # Another start won the race.
        return 0
    sys.stderr.write(read_output(log_path, offset))
    if status != 1:  # With status 1, the launcher has given its own reason.
        outcome = describe_exit(status) if status else "was stopped"
        raise LaunchError(f"The server {outcome} before it was ready.")
    return status


def _greet_running_server(home: Path) -> bool:
    """Wait out a launcher that is starting or stopping, and return whether it now serves."""
    wait_until(lambda: not running_launcher(home) or _serving(home), math.inf)
    if server := _serving(home):
        greet(home, server, f"{_ALREADY_RUNNING}\n{_HOW_TO_STOP}")
    return server is not None


def _serving(home: Path) -> LauncherRecord | None:
    """Return the record of `recollect up`, if its web server is ready."""
    record = up_record(home)
    ready = [web.launcher for web in running(home, "web")]
    return record if record and record.url and record.launcher in ready else None
