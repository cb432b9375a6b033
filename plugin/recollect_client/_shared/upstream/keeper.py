"""Run a stdio server: `keeper.py NAME,NAME COMMAND…`, as the leader of a process group.

The server gets only the named variables. It ends with all that it has started, even if the runner
is killed outright and the server ignores the end of its input.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress

_POLL_SECONDS = 0.2


def keep(names: list[str], command: list[str]) -> None:
    runner = os.getppid()
    variables = {name: os.environ[name] for name in names if name in os.environ}
    try:
        server = subprocess.Popen(command, env=variables)
    except OSError as error:
        sys.exit(f"Cannot start {command[0]}: {error.strerror}")
    # Or the runner would not notice the server closing them.
    os.close(0)
    os.close(1)
    while server.returncode is None and os.getppid() == runner:
        with suppress(subprocess.TimeoutExpired):
            server.wait(_POLL_SECONDS)
    if sys.platform != "win32":  # There the SDK's job object does this, and no keeper runs.
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    keep(sys.argv[1].split(","), sys.argv[2:])
