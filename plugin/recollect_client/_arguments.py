"""Declaring a command without importing its code, which loads only when it runs."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

HOSTS = ("claude-code", "codex", "opencode")


def add_command(
    commands: Subparsers, name: str, summary: str, handler: str, *, json: bool = True
) -> ArgumentParser:
    """`handler` is `module.function` in this package. It may return the exit code."""

    def run(options: Namespace) -> int:
        module, _, function = handler.rpartition(".")
        return int(getattr(import_module(f"{__package__}.{module}"), function)(options) or 0)

    parser = commands.add_parser(name, help=summary, description=summary)
    if json:
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=run)
    return parser


def add_host_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--host", action="append", choices=HOSTS, help="only this host; may be repeated"
    )


def count_up_to(largest: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= largest):
            raise ArgumentTypeError(f"give a whole number from 1 to {largest}, not {text!r}")
        return int(text)

    return count
