"""`recollect manage` and `manage.py`: a Django command, with the database that it needs."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import FrameType

from django.core.management import execute_from_command_line
from django.db import ProgrammingError
from psycopg.errors import UndefinedTable

from config import env
from config.launcher.cluster import installed_programs
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.garbage import collect_garbage_seldom
from config.launcher.home import server_home
from config.launcher.postgres import embedded_database
from config.launcher.processes import StopRequest, on_stop_signals
from config.launcher.state import running

_WITHOUT_DATABASE = {
    *("help", "version", "--version", "check", "diffsettings", "startapp"),
    *("collectstatic", "findstatic", "makemessages", "compilemessages"),
}


@reports_errors
def manage(argv: list[str]) -> int:
    """Run a command line whose first item is the program's name."""
    collect_garbage_seldom()
    settings_module = os.environ.setdefault("DJANGO_SETTINGS_MODULE", env.SETTINGS_MODULE)
    env.load_secret_files()
    is_embedded = not env.database_url()
    needs_database = settings_module == env.SETTINGS_MODULE and _needs_database(argv[1:])
    # The command's links must name the server, which another shell may have given its port.
    if needs_database and not env.has_address() and (webs := running(server_home(), "web")):
        env.set_public_url(webs[0].url)
    with _running_database() if needs_database and is_embedded else nullcontext():
        _execute(argv)
    return 0


def _needs_database(arguments: list[str]) -> bool:
    if not arguments or {"-h", "--help"} & set(arguments):
        return False
    names_database = any(argument.startswith("--database") for argument in arguments)
    return names_database or arguments[0] not in _WITHOUT_DATABASE


@contextmanager
def _running_database() -> Iterator[None]:
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(installed_programs())])  # psql
    # A signal waits while the database starts or stops. In between, it ends the command.
    stop_request = StopRequest()
    with (
        on_stop_signals(stop_request),
        embedded_database(server_home()),
        on_stop_signals(_interrupt),
    ):
        if stop_request.signal_number:
            sys.exit(128 + stop_request.signal_number)
        yield


def _interrupt(number: int, frame: FrameType | None) -> None:
    if number == signal.SIGINT:
        raise KeyboardInterrupt  # As usual: `shell` and the commands that prompt catch it.
    sys.exit(128 + number)


def _execute(argv: list[str]) -> None:
    try:
        execute_from_command_line(argv)
    except ProgrammingError as error:
        if not isinstance(error.__cause__, UndefinedTable) or "--traceback" in argv:
            raise
        raise LaunchError(
            f"The database is not up to date: {error.__cause__.diag.message_primary}. "
            "Run `recollect up` or `recollect manage migrate` first."
        ) from error
    # `qcluster` returns at once, and leaves its work to a child.
    for child in multiprocessing.active_children():
        if not child.daemon:
            child.join()
