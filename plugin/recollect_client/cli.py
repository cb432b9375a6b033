"""The `recollect` command."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import argparse

    Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]


def main(
    argv: Sequence[str] | None = None, *, extend: Callable[[Subparsers], None] | None = None
) -> int:
    """Run a command. `extend` adds subcommands, each with `set_defaults(run=function)`."""
    import argparse

    from recollect_client import __version__

    parser = argparse.ArgumentParser(prog="recollect")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    if extend:
        extend(commands)
    options = parser.parse_args(sys.argv[1:] if argv is None else argv)
    return int(options.run(options))
