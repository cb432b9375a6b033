"""Start the server that this data folder last ran, when a connection needs it and it is down.

`recollect up` leaves the command and its settings in `AUTOSTART_FILE`. A hook leaves the start
itself to the uploader's process.
"""

import os
import subprocess
import sys
import time
from typing import Any, NamedTuple

from recollect_client._local.background import start_uploader
from recollect_client._local.connections import Connection, environment_connection
from recollect_client._local.signals import end_outage
from recollect_client._local.uploader import run_uploader
from recollect_client._shared import files
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.local_server import AUTOSTART_FILE, is_listening, is_switched_off
from recollect_client._shared.terminal import tell

_FIRST_PAUSE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 600
# The first start after an upgrade backs up and migrates.
_OTHER_START_SECONDS = 600


class _Server(NamedTuple):
    host: str
    port: int
    command: list[str]
    folder: str
    environment: dict[str, str]
    # Changes with each start that succeeds, whoever made it.
    started: int


def start_in_background(connection: Connection) -> bool:
    """Have the uploader start the server if it is down. Return whether a start is under way."""
    if not _needs_start(connection.url):
        return False
    start_uploader(connection)
    return True


def start_and_wait(url: str) -> None:
    """Start the server if it is down, and wait until it is up."""
    server = _recorded_server(url)
    if server and not is_listening(server.host, server.port):
        tell(f"Starting the server at {url}...")
        _start_once(url)


def upload_with_autostart(url: str, brain: str) -> None:
    """Upload the queue, starting the server if need be. Hooks run this as a detached process."""
    # First, so that a hook which waits for its token hears of the outage at once.
    run_uploader(url, brain)
    try:
        connection = environment_connection() or Connection(url, brain)
        if not _needs_start(connection.url):
            return
        # One process waits for each connection, and one of those starts the server.
        with files.try_client_lock(f"{connection.key}.autostart") as is_first:
            if not is_first:
                return
            _start_once(connection.url)
        end_outage(connection)
        run_uploader(url, brain)
    except (OSError, RecollectError) as error:
        files.log_failure("autostart", error)


def last_failure(url: str) -> str:
    """Return why the last start failed, or ""."""
    server = _recorded_server(url)
    return str(_failed_start(server).get("problem", "")) if server else ""


def _needs_start(url: str) -> bool:
    server = _recorded_server(url)
    return bool(server and not _is_paused(server) and not is_listening(server.host, server.port))


def _start_once(url: str) -> None:
    with files.client_lock("autostart", _OTHER_START_SECONDS):
        server = _recorded_server(url)
        if not server or is_listening(server.host, server.port):
            return
        if _is_paused(server):
            raise RecollectError("unreachable", _failed_start(server)["problem"])
        _start(server)


def _start(server: _Server) -> None:
    try:
        result = subprocess.run(
            server.command,
            env=server.environment,
            cwd=server.folder if os.path.isdir(server.folder) else files.data_home(),
            stdin=subprocess.DEVNULL,
            # The launcher then keeps a password that nobody has seen yet.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
        if not result.returncode:
            return
        cause = result.stderr.strip().rpartition("\n")[2] or f"Exit status {result.returncode}."
    except (OSError, ValueError) as error:
        cause = f"{error}."
    cause = cause.removeprefix("recollect: ")
    problem = f"The server did not start: {cause} To try again now, run `recollect up --detach`."
    pause = max(2 * _failed_start(server).get("pause", 0), _FIRST_PAUSE_SECONDS)
    pause = min(pause, _LONGEST_PAUSE_SECONDS)
    attempt = {"started": server.started, "pause": pause, "retry_at": time.time() + pause}
    files.write_state(files.client_path(AUTOSTART_FILE), attempt | {"problem": problem})
    raise RecollectError("unreachable", problem)


def _is_paused(server: _Server) -> bool:
    retry_at: float = _failed_start(server).get("retry_at", 0)
    return 0 < retry_at - time.time() <= _LONGEST_PAUSE_SECONDS


def _failed_start(server: _Server) -> dict[str, Any]:
    """Return the record of the last failed start, unless the server has run since."""
    attempt = files.read_state(files.client_path(AUTOSTART_FILE))
    return attempt if attempt.get("started") == server.started else {}


def _recorded_server(url: str) -> _Server | None:
    path = os.path.join(files.data_home(), AUTOSTART_FILE)
    if is_switched_off() or not (started := _trusted_mtime(path)):
        return None
    # A copy of the data folder must not start the original's server.
    own_home = os.path.realpath(files.data_home())
    match files.read_state(path):
        case {
            "urls": list(urls),
            "host": str(host),
            "port": int(port),
            "command": [str(), *_] as command,
            "folder": str(folder),
            "environment": {"RECOLLECT_HOME": home} as environment,
        } if url in urls and home == own_home:
            return _Server(host, port, command, folder, environment, started)
    return None


def _trusted_mtime(path: str) -> int:
    """Return when the file was written, or 0 unless it is this user's alone.

    It names a program to run, so nobody else may have been able to write it.
    """
    if sys.platform == "win32":
        return 0  # The server does not run there.
    try:
        status = os.stat(path)
    except OSError:
        return 0
    return status.st_mtime_ns if status.st_uid == os.getuid() and not status.st_mode & 0o077 else 0
