"""`recollect status` and `recollect stop`. Neither starts anything, or needs Django."""

import json
import os
import signal
from http import HTTPStatus
from pathlib import Path
from typing import Any

from config import env
from config.launcher import state
from config.launcher.address import Address
from config.launcher.autostart import disable_autostart, will_autostart
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.home import server_home
from config.launcher.postgres import POINTER, embedded_cluster, stop_unused_database
from config.launcher.processes import signal_and_wait
from recollect_client import __version__
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import data_home, file_lock

_ANSWER_SECONDS = 10
_STOP_SECONDS = 60


def describe_server() -> dict[str, Any]:
    """Return the server's part of `recollect status`."""
    try:
        return _describe(Path(os.path.realpath(data_home())))
    except LaunchError as error:
        raise RecollectError("unavailable", str(error)) from error


def _describe(home: Path) -> dict[str, Any]:
    webs, workers = state.running(home, "web"), state.running(home, "worker")
    status: dict[str, Any] = {
        **dict.fromkeys(["url", "pending_jobs", "model", "semantic", "problem"]),
        "state": "running",
        "roles": ["web"] * len(webs) + ["worker"] * len(workers),
        "version": __version__,
        "home": str(home),
        "database": env.database_label() or _embedded_database(home),
    }
    if not (server := next(iter(webs + workers), None)):
        if state.running_launcher(home):
            return status | {"state": "starting"}
        return status | {"state": "stopped", "problem": "`recollect up --detach` starts it."}
    status |= {"url": server.url, "version": server.release, "model": server.model}
    status["database"] = server.database or _embedded_database(home)
    if server.release != __version__:
        status["problem"] = f"Version {__version__} is installed. Restart the server to run it."
    return status | (_health(server) if webs else {})


def _embedded_database(home: Path) -> str | None:
    if not (home / POINTER).exists():
        return None
    return f"embedded, in {embedded_cluster(home).folder}"


def _health(web: state.LauncherRecord) -> dict[str, Any]:
    code, body = Address(web.local_host, web.port).ask_health(web.url, _ANSWER_SECONDS)
    if code == HTTPStatus.OK:
        health = json.loads(body)
        return {"pending_jobs": health["pending_jobs"], "semantic": health["semantic"]}
    cause = "It cannot reach its database." if code == 503 else "It does not answer /healthz."
    return {"state": "failing", "problem": f"{cause} `recollect logs` says more."}


@reports_errors
def stop(*, autostart: bool = True) -> int:
    """End the launcher of `recollect up`, or clear up after one that was killed."""
    home = server_home()
    if not autostart:
        disable_autostart(home)
    launcher = state.running_launcher(home)
    if launcher and not signal_and_wait([launcher], signal.SIGTERM, _STOP_SECONDS):
        signal_and_wait([launcher], signal.SIGKILL, _STOP_SECONDS)
    with file_lock(home / state.UP_LOCK, blocking=False) as is_free:
        if is_free:
            state.clear_up_record(home)
            stop_unused_database(home)
        elif not launcher:
            raise LaunchError(
                f"A server that this command cannot see is using {home}. "
                "If it runs in a container, stop it there."
            )
    print("Recollect has stopped." if launcher else _why_nothing_stopped(home))
    if will_autostart(home):
        print(
            "A connected agent will start it again. "
            "To prevent that, run `recollect stop --no-autostart`."
        )
    return 0


def _why_nothing_stopped(home: Path) -> str:
    services = [f"`recollect {role}`" for role in ("web", "worker") if state.running(home, role)]
    if not services:
        return "Recollect is not running."
    return (
        f"Still running: {' and '.join(services)}. This command stops only `recollect up`, "
        "so use Ctrl-C or your service manager."
    )
