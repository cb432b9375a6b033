"""The arguments of `recollect import`, `index` and `snapshot`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recollect_client._arguments import add_command

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

_EXCLUDE_HELP = "leave out files and folders that match; may be repeated"


def encoding(name: str) -> str:
    """Check an argument. For a ValueError, argparse names this function in its message."""
    try:
        b"\0\0\0\0".decode(name)
    except LookupError as error:
        raise ValueError from error
    return name


def add_indexing_commands(commands: Subparsers) -> None:
    add = add_command(
        commands, "import", "store files as evidence, once", "_indexing.importing.run"
    ).add_argument
    add("paths", metavar="PATH", nargs="+", help="a file, or a folder of them")
    add("--brain", metavar="SLUG", help="default: this folder's")
    add("--environment", metavar="LABEL", help="what they apply to, such as staging")
    add("--encoding", type=encoding, help="of the text files, such as cp1250 (default: detected)")
    add("--exclude", metavar="GLOB", action="append", default=[], help=_EXCLUDE_HELP)

    index = add_command(
        commands, "index", "keep folders searchable as they change", "_indexing.folders.run"
    )
    index.usage = "recollect index [options] (FOLDER... | refresh | stats | forget FOLDER...)"
    add = index.add_argument
    add("words", metavar="FOLDER", nargs="*", help="a folder to index and remember")
    add("--brain", metavar="SLUG", help="default: your personal Brain")
    add("--exclude", metavar="GLOB", action="append", help=f"{_EXCLUDE_HELP}; is remembered")
    add("--everywhere", action="store_true", help="recall a checkout's files in any repository")
    add("--yes", action="store_true", help="send files to another machine without asking")

    summary = "record a commit's files, symbols, docs and history"
    add = add_command(commands, "snapshot", summary, "_indexing.snapshot.run").add_argument
    add("commit", metavar="COMMIT", nargs="?", help="default: HEAD")
    add(
        "--exclude",
        metavar="GLOB",
        action="append",
        help=f"{_EXCLUDE_HELP}; holds for the whole team",
    )
    add("--default-branch", metavar="NAME", help="default: origin's, or else main or master")
