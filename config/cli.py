"""The server distribution's `recollect` command: the client's, plus those that run a server.

`recollect hook` passes through here before every prompt, so the launcher is imported only by the
commands that need it.
"""

from __future__ import annotations

import sys

from recollect_client import cli as client

# Type checkers go by the name, and `typing` is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace, _SubParsersAction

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
    from config.launcher.errors import reports_errors
    from config.launcher.home import load_secret_files

    @reports_errors
    def load() -> int:
        load_secret_files()
        return 0

    return load()


def _add_server_commands(commands: _SubParsersAction[ArgumentParser]) -> None:
    from config.backups.commands import add_backup_commands

    up = commands.add_parser("up", help="run the database, the worker and the web server")
    up.add_argument(
        "--detach", action="store_true", help="run in the background, until `recollect stop`"
    )
    up.set_defaults(run=_up)
    stop = commands.add_parser("stop", help="stop the server that `recollect up` started")
    stop.add_argument(
        "--no-autostart",
        action="store_true",
        help="also keep the plugin from starting it again, until the next `recollect up`",
    )
    stop.set_defaults(run=_stop)
    web = commands.add_parser("web", help="run only the web server, in the foreground")
    web.set_defaults(run=_web)
    worker = commands.add_parser("worker", help="run only the worker, in the foreground")
    worker.add_argument(
        "--check",
        action="store_true",
        help="exit 0 if this machine's worker is alive and reaches the database",
    )
    worker.set_defaults(run=_worker)
    add_backup_commands(commands)
    commands.add_parser("manage", help="run a Django management command")


def _up(args: Namespace) -> int:
    from config.launcher.background import up_detached
    from config.launcher.services import up

    return up_detached() if args.detach else up()


def _stop(args: Namespace) -> int:
    from config.launcher.status import stop

    return stop(autostart=not args.no_autostart)


def _web(args: Namespace) -> int:
    from config.launcher.services import web

    return web()


def _worker(args: Namespace) -> int:
    from config.launcher.services import check_worker, worker

    return check_worker() if args.check else worker()


def _describe_server() -> dict[str, object]:
    from config.launcher.status import describe_server

    return describe_server()
