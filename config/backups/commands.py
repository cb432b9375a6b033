"""The commands' arguments. Their code loads only when one runs, as a management command."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from recollect_client.cli import Subparsers

SUMMARIES = {
    "backup": "save the database and the secret key in one file",
    "restore": "replace all data with a backup's, and repeat later erasures",
    "ledger": "export the erasures and revocations, for `restore --ledger`",
}
_FILES = {
    "backup": "a file or a folder (default: backups/ in the data folder)",
    "restore": "a file from `recollect backup`",
    "ledger": "default: standard output",
}


def add_backup_commands(commands: Subparsers) -> None:
    for name, summary in SUMMARIES.items():
        parser = commands.add_parser(name, help=summary, description=summary)
        add_arguments(name, parser)
        parser.set_defaults(run=_run, backup_command=name)


def add_arguments(name: str, parser: ArgumentParser) -> None:
    if name == "backup":
        parser.add_argument(
            "--encrypt",
            action="store_true",
            help="with a passphrase that is asked for, or is in RECOLLECT_BACKUP_PASSPHRASE",
        )
    if name != "restore":
        parser.add_argument("file", metavar="FILE", nargs="?", help=_FILES[name])
        return
    parser.add_argument("file", metavar="FILE", help=_FILES[name])
    parser.add_argument(
        "--ledger",
        metavar="FILE",
        action="append",
        default=[],
        help="also repeat the erasures in this file from `recollect ledger`",
    )
    parser.add_argument("--yes", action="store_true", help="do not ask before replacing data")


def _run(args: Namespace) -> int:
    from config.backups.new_machine import take_key_from
    from config.launcher.manage import manage

    options = ["--encrypt"] if getattr(args, "encrypt", False) else []
    if args.backup_command == "restore":
        if status := take_key_from(args.file):
            return status
        options = [*(f"--ledger={path}" for path in args.ledger), *(["--yes"] if args.yes else [])]
    files = [] if args.file is None else ["--", args.file]
    return manage(["recollect", args.backup_command, *options, *files])
