"""The arguments of the backup commands, for `recollect` and for their management commands."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

SUMMARIES = {
    "backup": "save the database and the secret key in one file",
    "restore": "replace all data with a backup's, and repeat later erasures",
    "ledger": "export the erasures and revocations, for `restore --ledger`",
}


def add_backup_commands(commands: Subparsers) -> None:
    for name, summary in SUMMARIES.items():
        parser = commands.add_parser(name, help=summary)
        add_arguments(name, parser)
        parser.set_defaults(run=_run, backup_command=name)


def add_arguments(name: str, parser: ArgumentParser) -> None:
    add = parser.add_argument
    if name == "backup":
        purpose = "with a passphrase that is asked for, or is in RECOLLECT_BACKUP_PASSPHRASE"
        add("--encrypt", action="store_true", help=purpose)
        purpose = "a file or a folder (default: backups/ in the data folder)"
        add("file", metavar="FILE", nargs="?", help=purpose)
    elif name == "restore":
        add("file", metavar="FILE", help="a file from `recollect backup`")
        purpose = "also repeat the erasures in this file from `recollect ledger`"
        add("--ledger", metavar="FILE", action="append", default=[], help=purpose)
        add("--yes", action="store_true", help="do not ask before replacing data")
    else:
        add("file", metavar="FILE", nargs="?", help="default: standard output")


def _run(args: Namespace) -> int:
    from config.launcher.errors import reports_errors
    from config.launcher.manage import manage

    options = ["--encrypt"] if getattr(args, "encrypt", False) else []
    if args.backup_command == "restore":
        if status := reports_errors(_take_key_from)(args.file):
            return status
        options = [*(f"--ledger={path}" for path in args.ledger), *(["--yes"] if args.yes else [])]
    elif status := reports_errors(_require_database)():
        return status
    files = [] if args.file is None else ["--", args.file]
    return manage(["recollect", args.backup_command, *options, *files])


def _take_key_from(file: str) -> int:
    """Give a data folder without a secret key the backup's, before settings generate another."""
    from config.backups.archive import reading
    from config.env import load_secret_files
    from config.launcher.home import secret_key

    load_secret_files()
    with reading(Path(file)) as backup:
        secret_key(first=backup.manifest.secret_key)
    return 0


def _require_database() -> int:
    """Refuse a data folder that has no database, before an empty one is made in it."""
    from config.env import database_url, load_secret_files
    from config.launcher.errors import LaunchError
    from config.launcher.postgres import has_embedded_database
    from recollect_client._shared.files import data_home

    load_secret_files()
    if not (database_url() or has_embedded_database(home := Path(data_home()))):
        raise LaunchError(
            f"{home} has no database. Set RECOLLECT_HOME and DATABASE_URL as the server has them."
        )
    return 0
