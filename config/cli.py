"""The server distribution's `recollect` command: the client's, plus those that run a server.

`recollect hook` passes through here before every prompt, so the launcher is imported only by the
commands that need it.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from recollect_client import cli as client

if TYPE_CHECKING:
    from argparse import Namespace

_NEED_SECRETS = ("up", "web", "worker", "status", "backup", "restore")


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    if arguments[:1] == ["manage"]:
        # Ahead of argparse, which would claim `--help` and other options meant for Django.
        from config.launcher.manage import manage

        return manage(["recollect manage", *arguments[1:]])
    if arguments and arguments[0] in _NEED_SECRETS and (status := _load_secret_files()):
        return status
    return client.main(arguments, extend=_add_server_commands, describe_server=_describe_server)


def _load_secret_files() -> int:
    from config.env import load_secret_files
    from config.launcher.errors import reports_errors

    @reports_errors
    def load() -> int:
        load_secret_files()
        return 0

    return load()


def _add_server_commands(commands: client.Subparsers) -> None:
    from config.backups.commands import add_backup_commands

    commands.start_group("Run a server")
    up = commands.add_parser("up", help="run the database, the worker and the web server")
    purpose = "run in the background, until `recollect stop`"
    up.add_argument("--detach", action="store_true", help=purpose)
    up.set_defaults(run=_up)

    stop = commands.add_parser("stop", help="stop the server that `recollect up` started")
    purpose = "also keep the plugin from starting it again, until the next `recollect up`"
    stop.add_argument("--no-autostart", action="store_true", help=purpose)
    stop.set_defaults(run=_stop)

    web = commands.add_parser("web", help="run only the web server, in the foreground")
    web.set_defaults(run=_serve, role="web", check=False)

    worker = commands.add_parser("worker", help="run only the worker, in the foreground")
    purpose = "exit 0 if this machine's worker is alive and reaches the database"
    worker.add_argument("--check", action="store_true", help=purpose)
    worker.set_defaults(run=_serve, role="worker")

    commands.add_parser("manage", help="run a Django management command")

    commands.start_group("Back up a server")
    add_backup_commands(commands)


def _up(args: Namespace) -> int:
    from config.launcher.autostart import up_detached
    from config.launcher.supervisor import up

    return up_detached() if args.detach else up()


def _stop(args: Namespace) -> int:
    from config.launcher.status import stop

    return stop(autostart=not args.no_autostart)


def _serve(args: Namespace) -> int:
    from config.launcher.supervisor import check_worker, serve

    return check_worker() if args.check else serve(args.role)


def _describe_server() -> dict[str, object]:
    from config.launcher.status import describe_server

    return describe_server()
