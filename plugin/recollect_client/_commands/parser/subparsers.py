"""Subcommands that are listed under headings, and whose code is imported only to run it."""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pkgutil import resolve_name
from typing import Any


class Subparsers:
    """The subcommands of a parser. `options` are those of `add_subparsers`."""

    def __init__(self, parser: ArgumentParser, **options: Any) -> None:
        self._action = parser.add_subparsers(**options)
        self._heading = "Other commands"
        self._groups: dict[str, list[str]] = defaultdict(list)

    def start_group(self, heading: str) -> None:
        """List the commands that are added from now on under this heading."""
        self._heading = heading

    def add_parser(self, name: str, *, help: str = "", **options: Any) -> ArgumentParser:
        """Add a command, as argparse's method of this name does."""
        self._groups[self._heading].append(f"  {name:<12}{help}")
        options.setdefault("description", help)
        parser: ArgumentParser = self._action.add_parser(name, help=help, **options)
        return parser

    def add(self, name: str, summary: str, handler: str, *, json: bool = True) -> ArgumentParser:
        """Add a client command. `handler` is `module.function`, and is imported only to run it."""

        def run(options: Namespace) -> object:
            module, _, function = handler.rpartition(".")
            return resolve_name(f"recollect_client.{module}:{function}")(options)

        parser = self.add_parser(name, help=summary)
        if json:
            parser.add_argument("--json", action="store_true", help="print the result as JSON")
        parser.set_defaults(run=run)
        return parser

    def format_groups(self) -> str:
        return "\n\n".join("\n".join([f"{name}:", *lines]) for name, lines in self._groups.items())
