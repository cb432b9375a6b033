"""The `recollect` command. Imports are local, because a hook must not pay for other commands."""

from __future__ import annotations

import gc
import os
import sys

from recollect_client._typing import TYPE_CHECKING

if TYPE_CHECKING:
    import argparse
    from collections.abc import Callable, Sequence
    from typing import NoReturn

    Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]


def main(
    argv: Sequence[str] | None = None, *, extend: Callable[[Subparsers], None] | None = None
) -> int:
    """Run a command. `extend` adds subcommands, each with `set_defaults(run=function)`."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    match arguments:
        # argparse exits 2 on a mistake, and a host takes that to mean "block the prompt".
        case ["hook", *rest] if rest not in (["-h"], ["--help"]):
            _run_hook(rest[0] if rest else "")
        case ["_upload", url, brain]:
            from recollect_client._uploader import run_uploader

            run_uploader(url, brain)
            return 0
        case ["_refresh"]:
            from recollect_client._indexing.folders import refresh_quietly

            refresh_quietly()
            return 0
    return _run_command(arguments, extend)


def _run_hook(host: str) -> NoReturn:
    # The process is too brief to have garbage worth looking for.
    gc.disable()
    # Where PYTHONDONTWRITEBYTECODE is set, a checkout would be compiled again for every prompt.
    sys.dont_write_bytecode = False
    from recollect_client._hook import run_hook

    run_hook(host)
    # The host waits for the exit, and nothing is left for the interpreter to tidy up.
    os._exit(0)


def _run_command(arguments: list[str], extend: Callable[[Subparsers], None] | None) -> int:
    import argparse

    from recollect_client import __version__
    from recollect_client._errors import RecollectError
    from recollect_client._eval.command import add_eval_command
    from recollect_client._indexing.commands import add_indexing_commands
    from recollect_client._personal_commands import add_personal_commands
    from recollect_client._terminal import tell

    parser = argparse.ArgumentParser(
        prog="recollect", description="A shared Brain for your team's coding agents."
    )
    parser.add_argument("--version", action="version", version=f"recollect {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    if extend:
        extend(commands)
    _add_client_commands(commands)
    add_personal_commands(commands)
    add_indexing_commands(commands)
    add_eval_command(commands)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options) or 0)
    except (RecollectError, OSError) as error:
        tell(f"recollect: {error}")
        return 1
    except KeyboardInterrupt:
        return 130


def _add_client_commands(commands: Subparsers) -> None:
    connect = commands.add_parser("connect", help="connect this folder and its agents to a Brain")
    connect.add_argument("url", metavar="URL", help="the address of the Recollect server")
    connect.add_argument("--folder", metavar="DIR", help="connect DIR, not the current folder")
    connect.add_argument("--no-browser", action="store_true", help="only print the approval link")
    connect.set_defaults(run=_connect)

    flush = commands.add_parser("flush", help="upload the queued events now")
    flush.add_argument("--retry", action="store_true", help="also resend rejected events")
    flush.add_argument("--discard", action="store_true", help="delete what cannot be uploaded")
    flush.set_defaults(run=_flush)

    bridge = commands.add_parser("mcp", help="serve this folder's Brain as a stdio MCP server")
    bridge.set_defaults(run=_mcp)

    # Listed for --help only: `main` runs hooks before it builds this parser.
    hook = commands.add_parser("hook", help="handle one event from an agent host, on stdin")
    hook.add_argument("host", choices=["claude-code", "codex", "opencode"])


def _connect(options: argparse.Namespace) -> int:
    from recollect_client._connect import connect

    connect(options.url, folder=options.folder, open_browser=not options.no_browser)
    return 0


def _flush(options: argparse.Namespace) -> int:
    from recollect_client._flush import flush

    return 0 if flush(retry=options.retry, discard=options.discard) else 1


def _mcp(options: argparse.Namespace) -> int:
    from recollect_client._bridge import serve_stdio

    serve_stdio()
    return 0
