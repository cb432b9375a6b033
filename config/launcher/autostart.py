"""Starts the server in the background: for `recollect up --detach`, and for the plugin.

The plugin runs this module, as a stored file tells it to. The client that reads that file may be a
separate install of another version.
"""

import math
import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import psutil

from config import env
from config.launcher import processes, state
from config.launcher.address import Address
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.home import open_output, read_output, server_home, trim_output, write_record
from recollect_client._shared.local_server import AUTOSTART_FILE, is_listening, is_switched_off

_HOW_TO_STOP = "`recollect logs` shows what it does, and `recollect stop` ends it."
_ALREADY_RUNNING = "It was already running, and keeps the settings that it started with."
# A hook has the agent's environment, so the server's own is kept: its settings, and what the
# libraries and the tool servers read. The rest of a shell may hold secrets that are not ours.
_KEPT = (
    *("RECOLLECT_*", "DATABASE_URL", "HF_*", "SSL_CERT_*", "*_CA_BUNDLE", "*_PROXY"),
    *("HOME", "USER", "LOGNAME", "SHELL", "PATH", "TMPDIR", "XDG_*_HOME", "LANG", "LC_*", "TZ"),
    *("PYTHONPATH", "PYTHONUSERBASE", "*LD_LIBRARY_PATH"),
)
_FOR_THE_CLIENT = ("RECOLLECT_URL", "RECOLLECT_BRAIN", "RECOLLECT_TOKEN")
# The owner exists by now, and the server makes no encrypted backups.
_DROPPED = ("RECOLLECT_OWNER_*", "RECOLLECT_BACKUP_*", *_FOR_THE_CLIENT)
_OTHER_LAUNCHER_SECONDS = 90


@reports_errors
def up_detached() -> int:
    home = server_home()
    if _greet_running_server(home):
        return 0
    log_path = home / state.OUTPUT
    trim_output(log_path)
    stop = processes.StopRequest()
    with processes.on_stop_signals(stop), open_output(log_path) as log:
        offset = log.tell()
        launcher = subprocess.Popen(
            processes.python_command("config.launcher.supervisor"),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        identity = processes.identify(psutil.Process(launcher.pid))

        def ours() -> state.LauncherRecord | None:
            server = _serving(home)
            return server if server and server.launcher == identity else None

        # No limit of ours: the launcher has its own, and a migration takes as long as it takes.
        processes.wait_until(lambda: stop or launcher.poll() is not None or ours(), math.inf)
        if server := ours():
            state.greet(home, server, _HOW_TO_STOP)
            return 0
        launcher.terminate()
        status = launcher.wait()
    if not stop and _greet_running_server(home):  # Another start won the race.
        return 0
    sys.stderr.write(read_output(log_path, offset))
    if status != 1:  # With status 1, the launcher has given its own reason.
        outcome = processes.describe_exit(status) if status else "was stopped"
        raise LaunchError(f"The server {outcome} before it was ready.")
    return status


def _greet_running_server(home: Path) -> bool:
    """Wait out a launcher that is starting or stopping, and return whether it now serves."""
    processes.wait_until(lambda: not state.running_launcher(home) or _serving(home), math.inf)
    if server := _serving(home):
        state.greet(home, server, f"{_ALREADY_RUNNING}\n{_HOW_TO_STOP}")
    return server is not None


def _serving(home: Path) -> state.LauncherRecord | None:
    """Return the record of `recollect up`, if its web server is ready."""
    record = state.up_record(home)
    ready = [web.launcher for web in state.running(home, "web")]
    return record if record and record.url and record.launcher in ready else None


def enable_autostart(home: Path, address: Address, url: str) -> None:
    """Store this start. Call it once the server answers, so that bad settings are not repeated."""
    if is_switched_off():
        disable_autostart(home)
        return
    host = f"[{address.local_host}]" if ":" in address.local_host else address.local_host
    names = [host, "localhost"] if host in ("127.0.0.1", "[::1]") else [host]
    record = {
        "urls": sorted({url, *(f"http://{name}:{address.port}" for name in names)}),
        "host": address.local_host,
        "port": address.port,
        "command": processes.python_command("config.launcher.autostart"),
        "folder": _working_folder(home),
        "environment": _own_environment() | {"RECOLLECT_HOME": str(home)},
    }
    write_record(home / AUTOSTART_FILE, record)


def disable_autostart(home: Path) -> None:
    (home / AUTOSTART_FILE).unlink(missing_ok=True)


def will_autostart(home: Path) -> bool:
    return (home / AUTOSTART_FILE).exists()


def _working_folder(home: Path) -> str:
    """Return the folder to start in, which matters if a setting is a relative path."""
    try:
        return str(Path.cwd())
    except FileNotFoundError:
        return str(home)


def _own_environment() -> dict[str, str]:
    def is_among(name: str, patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name.upper(), pattern) for pattern in patterns)

    # PostgreSQL's own variables serve only an external database, and the default model is public.
    kept = (*_KEPT, "PG*") if env.database_url() else _KEPT
    is_own_model = env.embedding_model() and not env.embedding_url()
    dropped = _DROPPED if is_own_model else (*_DROPPED, "HF_*TOKEN*")
    return {
        name: value
        for name, value in os.environ.items()
        if is_among(name, kept) and not is_among(name, dropped)
    }


@reports_errors
def _start() -> int:
    home, address = server_home(), Address(env.host(), env.port())

    def is_up() -> bool:
        return is_listening(address.local_host, address.port)

    # A launcher whose port is closed is starting or stopping.
    processes.wait_until(
        lambda: not state.running_launcher(home) or is_up(), _OTHER_LAUNCHER_SECONDS
    )
    if is_up():
        return 0
    if not will_autostart(home):
        raise LaunchError("It was told to stay stopped. `recollect up` starts it.")
    return up_detached()


if __name__ == "__main__":
    sys.exit(_start())
