"""The server's part of `recollect status`. It starts nothing, and needs no Django."""

import json
import os
from http import HTTPStatus
from pathlib import Path
from typing import Any

from config.launcher.address import Address
from config.launcher.database_checks import check_database_url, external_database
from config.launcher.errors import LaunchError
from config.launcher.postgres import embedded_cluster
from config.launcher.presence import Presence, running
from config.launcher.state import running_launcher
from recollect_client import __version__
from recollect_client._errors import RecollectError
from recollect_client._home import data_home

_ANSWER_SECONDS = 10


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


def _health(web: Presence) -> dict[str, Any]:
    assert web.local_host
    assert web.port
    code, body = Address(web.local_host, web.port).ask_health(web.url, _ANSWER_SECONDS)
    if code == HTTPStatus.OK:
        health = json.loads(body)
        return {"pending_jobs": health["pending_jobs"], "semantic": health["semantic"]}
    cause = "It cannot reach its database." if code == 503 else "It does not answer /healthz."
    return {"state": "failing", "problem": f"{cause} `recollect logs` says more."}
