"""What the launcher's child processes run: `python -m config.launcher.child CONSOLE ROLE [FD]`.

Modules that use models are imported inside the functions, after `django.setup()`.
"""

import json
import os
import signal
import socket
import sys
import threading

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction

from config import env
from config.launcher.errors import LaunchError
from config.launcher.garbage import collect_garbage_seldom
from config.launcher.home import server_home
from config.launcher.migrating import migrate
from config.launcher.postgres import check_database, check_pgvector_version, connection_limit
from config.launcher.state import forget_password, keep_password, unshown_password
from config.monitoring.logs import Console, log_stray_output, start_logging


def _prepare(report_descriptor: int, *, with_owner: bool) -> None:
    """Migrate and make the first owner, then report the outcome to the launcher."""
    try:
        django.setup()
        from config.installation.keys import check_secret_key

        check_database(connection)
        check_pgvector_version(connection)
        migrate()
        check_secret_key()
        owner = _ensure_owner() if with_owner else None
        report = {
            "owner": owner,
            "url": settings.PUBLIC_URL,
            "model": settings.EMBEDDING_MODEL,
            "connections": connection_limit(connection),
        }
    except (LaunchError, ImproperlyConfigured) as error:
        report = {"error": str(error)}
    os.write(report_descriptor, json.dumps(report).encode())


def _ensure_owner() -> str:
    from django.contrib.auth.models import User

    from brains.services.accounts import ensure_owner

    home = server_home()
    # The password reaches the disk before the account exists, so that no crash can lose it.
    with transaction.atomic():
        owner = ensure_owner(*env.owner_credentials())
        if owner.generated_password:
            keep_password(home, owner.generated_password)
            return owner.username
    waiting = unshown_password(home)
    if waiting and not User.objects.get(username=owner.username).check_password(waiting):
        forget_password(home)  # It was reset before anyone saw it.
    return owner.username


def _serve(listener_descriptor: int) -> None:
    from config.asgi import application  # This sets Django up.

    # isort: split
    from config.launcher.web import WebServer
    from config.monitoring.jobs import pass_on_request_ids

    pass_on_request_ids()
    log_stray_output()
    listener = socket.socket(fileno=listener_descriptor)
    WebServer(application, listener).run(env.web_processes() or 1)


def _work() -> None:
    django.setup()

    from config.launcher.worker import work
    from config.monitoring.jobs import log_jobs, pass_on_request_ids

    pass_on_request_ids()
    log_jobs()
    log_stray_output()
    work()


def _end_with_launcher() -> None:
    """Kill this process group when stdin closes. The launcher holds it open and never writes."""
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    collect_garbage_seldom()
    threading.Thread(target=_end_with_launcher, daemon=True).start()
    start_logging(server_home(), sys.argv[2], Console(sys.argv[1]))
    match sys.argv[2:]:
        case ["migrate" | "prepare" as role, descriptor]:
            _prepare(int(descriptor), with_owner=role == "prepare")
        case ["web", descriptor]:
            _serve(int(descriptor))
        case ["worker"]:
            _work()
