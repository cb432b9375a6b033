"""The commands' arguments. Their code loads only when one runs."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

_EXCLUDE_HELP = "leave out files and folders that match; may be repeated"


def add_indexing_commands(commands: Subparsers) -> None:
    add = _add(commands, "import", "store files as evidence, once", "importing").add_argument
    add("paths", metavar="PATH", nargs="+", help="a file, or a folder of them")
    add("--brain", metavar="SLUG", help="default: this folder's")
    add("--environment", metavar="LABEL", help="what they apply to, such as staging")
    add("--exclude", metavar="GLOB", action="append", default=[], help=_EXCLUDE_HELP)

    index = _add(commands, "index", "keep folders searchable as they change", "folders")
    index.usage = "recollect index [options] (FOLDER... | refresh | stats | forget FOLDER...)"
    add = index.add_argument
    add("words", metavar="FOLDER", nargs="*", help="a folder to index and remember")
    add("--brain", metavar="SLUG", help="default: your personal Brain")
    add("--exclude", metavar="GLOB", action="append", help=f"{_EXCLUDE_HELP}; is remembered")
    add("--yes", action="store_true", help="send files to another machine without asking")

    summary = "record a commit's files, symbols, docs and history"
    add = _add(commands, "snapshot", summary, "snapshot").add_argument
    add("commit", metavar="COMMIT", nargs="?", help="default: HEAD")
    add("--exclude", metavar="GLOB", action="append", default=[], help=_EXCLUDE_HELP)
    add("--default-branch", metavar="NAME", help="default: origin's, or else main or master")


def _add(commands: Subparsers, name: str, summary: str, module: str) -> ArgumentParser:
    def run(options: Namespace) -> int:
        return int(import_module(f"{__package__}.{module}").run(options))

    parser = commands.add_parser(name, help=summary, description=summary)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=run)
    return parser
