"""Start this client again as another process."""

import os
import sys

from recollect_client._connections import Connection
from recollect_client._files import client_path, try_lock
from recollect_client.home import data_home


def own_command() -> list[str]:
    """Return the command that runs this client, whatever the folder and `PATH`.

    Isolated mode keeps a project's own `json.py` or `PYTHONPATH` from being imported.
    """
    entry_point = os.path.join(os.path.dirname(os.path.abspath(__file__)), "__main__.py")
    return [sys.executable, "-I", entry_point]


def start_uploader(connection: Connection) -> None:
    """Start the connection's uploader, unless one is running. It also renews the hooks' token."""
    with try_lock(connection.key) as is_free:
        if not is_free:
            return
    import subprocess

    subprocess.Popen(
        [*own_command(), "_upload", connection.url, connection.brain],
        # Holding the host's pipes would make it wait, and holding its folder would pin that.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=client_path(),
        env=os.environ | {"RECOLLECT_HOME": data_home()},
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
