"""The parser of the `recollect` command. To add a command, declare it in `commands`."""

from argparse import SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable

from recollect_client import __version__
from recollect_client._commands.parser.commands import add_commands
from recollect_client._commands.parser.subparsers import Subparsers

__all__ = ["Subparsers", "build_parser", "print_completion"]


def build_parser(extend: Callable[[Subparsers], None] | None = None) -> ArgumentParser:
    """Return the parser of `recollect`. The commands that `extend` adds come first."""
    parser = ArgumentParser(
        prog="recollect",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        description="A shared Brain for your team's coding agents.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"recollect {__version__}")
    # argparse has no headings for subcommands, so the epilog takes the place of its list.
    commands = Subparsers(parser, prog=parser.prog, required=True, metavar="COMMAND", help=SUPPRESS)
    if extend:
        extend(commands)
    add_commands(commands)
    parser.epilog = f"{commands.format_groups()}\n\n`recollect COMMAND --help` lists its options."
    return parser


def print_completion(options: Namespace) -> None:
    from argcomplete.shell_integration import shellcode

    print(shellcode(["recollect"], shell=options.shell))
