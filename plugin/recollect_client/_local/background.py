"""Start this client again as another process."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from recollect_client._local.connections import Connection
from recollect_client._shared.files import TryLock, client_path, data_home, log_failure

_INHERITED_DESCRIPTORS = 1024


def own_command(*python_options: str) -> list[str]:
    """Return the command that runs this client, whatever the folder and `PATH`.

    Isolated mode keeps a project's own `json.py` or `PYTHONPATH` from being imported.
    """
    entry_point = os.path.join(
        os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "__main__.py"
    )
    return [sys.executable, "-I", *python_options, entry_point]


def start_uploader(connection: Connection) -> None:
    """Start the connection's uploader, unless one is running. It also renews the hooks' token."""
    with TryLock(connection.key) as is_free:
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
    command = [*own_command(), *arguments]
    # Holding the host's pipes would make it wait, and holding its folder would pin that.
    _detach(command, client_path(), os.environ | {"RECOLLECT_HOME": data_home()})


if sys.platform == "win32":

    def _detach(command: list[str], folder: str, environment: dict[str, str]) -> None:
        import subprocess

        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env=environment,
            # Not DETACHED_PROCESS: each program that it ran, such as git, would open a window.
            creationflags=subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP,
        )

else:

    def _detach(command: list[str], folder: str, environment: dict[str, str]) -> None:
        # `subprocess` is slow to import, and waits until the new program has loaded.
        if os.fork():
            return
        try:
            os.setsid()
            os.chdir(folder)
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(nowhere, stream)
            os.closerange(3, _INHERITED_DESCRIPTORS)
            os.execve(command[0], command, environment)
        except OSError as error:
            log_failure("upload", error)
        finally:
            os._exit(1)


class Job:
    """Starts at once, and does not keep the process alive."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._value: Any = None
        self._error: BaseException | None = None
        self._running = threading.Lock()
        self._running.acquire()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def wait(self, timeout: float = -1) -> bool:
        """Return whether the work has ended. A negative `timeout` waits for that."""
        if has_ended := self._running.acquire(timeout=timeout):
            self._running.release()
        return has_ended

    def result(self) -> Any:
        """Wait, then return what the work returned, or raise what it raised."""
        self.wait()
        if self._error:
            raise self._error
        return self._value

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            self._value = work()
        except BaseException as error:
            self._error = error
        finally:
            self._running.release()
