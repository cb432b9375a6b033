"""The server's part of `recollect status`. It starts nothing, and needs no Django.

`recollect stop`: end the launcher, or clear up after one that was killed.
"""

import json
import os
import signal
from http import HTTPStatus
from pathlib import Path
from typing import Any

from config.launcher.autostart import forget_start, will_autostart
from config.launcher.errors import LaunchError, reports_errors
from config.launcher.home import locked_if_free, server_home
from config.launcher.postgres import (
    check_database_url,
    embedded_cluster,
    external_database,
    stop_unused_database,
)
from config.launcher.processes import signal_and_wait
from config.launcher.state import (
    SERVER_LOCK,
    Address,
    ServiceRecord,
    clear_state,
    running,
    running_launcher,
)
from recollect_client import __version__
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import data_home

_ANSWER_SECONDS = 10

_PATIENCE_SECONDS = 60


def describe_server() -> dict[str, Any]:
    try:
        check_database_url()
        return _describe(Path(os.path.realpath(data_home())))
    except LaunchError as error:
        raise RecollectError("unavailable", str(error)) from error


def _describe(home: Path) -> dict[str, Any]:
    webs, workers = running(home, "web"), running(home, "worker")
    status: dict[str, Any] = {
        **dict.fromkeys(["url", "pending_jobs", "model", "semantic", "problem"]),
        "state": "running",
        "roles": ["web"] * len(webs) + ["worker"] * len(workers),
        "version": __version__,
        "home": str(home),
        "database": external_database() or _embedded_database(home),
    }
    if not (present := next(iter(webs + workers), None)):
        if running_launcher(home):
            return status | {"state": "starting"}
        return status | {"state": "stopped", "problem": "`recollect up --detach` starts it."}
    status |= {"url": present.url, "version": present.release, "model": present.model}
    status["database"] = present.database or _embedded_database(home)
    if present.release != __version__:
        status["problem"] = f"Version {__version__} is installed. Restart the server to run it."
    return status | (_health(present) if webs else {})


def _embedded_database(home: Path) -> str | None:
    if not (home / "database.json").exists():
        return None
    return f"embedded, in {embedded_cluster(home).folder}"


def _health(web: ServiceRecord) -> dict[str, Any]:
    assert web.local_host
    assert web.port
    code, body = Address(web.local_host, web.port).ask_health(web.url, _ANSWER_SECONDS)
    if code == HTTPStatus.OK:
        health = json.loads(body)
        return {"pending_jobs": health["pending_jobs"], "semantic": health["semantic"]}
    cause = "It cannot reach its database." if code == 503 else "It does not answer /healthz."
    return {"state": "failing", "problem": f"{cause} `recollect logs` says more."}


@reports_errors
def stop(*, autostart: bool = True) -> int:
    home = server_home()
    if not autostart:
        forget_start(home)
    launcher = running_launcher(home)
    if launcher and not signal_and_wait([launcher], signal.SIGTERM, _PATIENCE_SECONDS):
        signal_and_wait([launcher], signal.SIGKILL, _PATIENCE_SECONDS)
    with locked_if_free(home / SERVER_LOCK) as is_free:
        if is_free:
            clear_state(home)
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
    apart = [f"`recollect {role}`" for role in ("web", "worker") if running(home, role)]
    if not apart:
        return "Recollect is not running."
    return (
        f"Still running: {' and '.join(apart)}. This command stops only `recollect up`, "
        "so use Ctrl-C or your service manager."
    )
