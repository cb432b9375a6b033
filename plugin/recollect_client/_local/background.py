"""Start this client again as a detached process. `cli.main` dispatches the hidden commands."""

import os
import sys

from recollect_client._local.connections import Connection
from recollect_client._shared.files import client_path, data_home, log_failure, try_client_lock


def own_command(*python_options: str) -> list[str]:
    """Return the command that runs this client, whatever the folder and `PATH`.

    Isolated mode keeps a project's own `json.py` or `PYTHONPATH` from being imported.
    """
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    return [sys.executable, "-I", *python_options, os.path.join(package, "__main__.py")]


def start_uploader(connection: Connection) -> None:
    """Start the connection's uploader, unless one is running. It also renews the hooks' token."""
    with try_client_lock(connection.key) as is_free:
        if not is_free:
            return
    _start("_upload", connection.url, connection.brain)


def start_folder_refresh() -> None:
    if os.path.exists(client_path("folders.json")):
        _start("_refresh")


def start_upkeep(folder: str) -> None:
    _start("_upkeep", folder)


def start_report(connection: Connection, report: str) -> None:
    _start("_report", connection.url, connection.brain, report)


def _start(*arguments: str) -> None:
    import subprocess  # Here, since a hook starts nothing while an uploader runs.

    flags = 0
    if sys.platform == "win32":
        # Not DETACHED_PROCESS: each program that it ran, such as git, would open a window.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        # Holding the host's pipes would make it wait, and holding its folder would pin that.
        subprocess.Popen(
            [*own_command(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=client_path(),
            env=os.environ | {"RECOLLECT_HOME": data_home()},
            start_new_session=True,
            creationflags=flags,
        )
    except OSError as error:
        log_failure("upload", error)
