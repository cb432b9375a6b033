"""The `recollect` command. Imports are local, because a hook must not pay for other commands."""

from __future__ import annotations

import gc
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import argparse
    from collections.abc import Callable, Sequence
    from typing import NoReturn

    Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]
    DescribeServer = Callable[[], dict[str, object]]


def main(
    argv: Sequence[str] | None = None,
    *,
    extend: Callable[[Subparsers], None] | None = None,
    describe_server: DescribeServer | None = None,
) -> int:
    """Run a command. `extend` adds subcommands, each with `set_defaults(run=function)`.

    `describe_server` gives `status` its `server`.
    """
    arguments = list(sys.argv[1:] if argv is None else argv)
    match arguments:
        # argparse exits 2 on a mistake, and a host takes that to mean "block the prompt".
        case ["hook", *rest] if rest not in (["-h"], ["--help"]):
            _run_hook(rest[0] if rest else "")
        case ["_upload", url, brain]:
            from recollect_client._local.autostart import upload_with_autostart

            upload_with_autostart(url, brain)
            return 0
        case ["_report", url, brain, report]:
            from recollect_client._skills.session import report_quietly

            report_quietly(url, brain, report)
            return 0
        case ["_upkeep", folder]:
            from recollect_client._indexing.snapshot import keep_up_quietly

            keep_up_quietly(folder)
            return 0
        case ["_refresh"]:
            from recollect_client._indexing.folders import refresh_quietly

            refresh_quietly()
            return 0
    return _run_command(arguments, extend, describe_server)


def _run_hook(host: str) -> NoReturn:
    # The process is too brief to have garbage worth looking for.
    gc.disable()
    # Where PYTHONDONTWRITEBYTECODE is set, a checkout would be compiled again for every prompt.
    sys.dont_write_bytecode = False
    from recollect_client._hook.run import run_hook

    run_hook(host)
    # The host waits for the exit, and nothing is left for the interpreter to tidy up.
    os._exit(0)


def _run_command(
    arguments: list[str],
    extend: Callable[[Subparsers], None] | None,
    describe_server: DescribeServer | None,
) -> int:
    import argparse

    from recollect_client import __version__
    from recollect_client._commands.parser import add_client_commands
    from recollect_client._shared.errors import RecollectError
    from recollect_client._shared.terminal import tell

    parser = argparse.ArgumentParser(
        prog="recollect", description="A shared Brain for your team's coding agents."
    )
    parser.add_argument("--version", action="version", version=f"recollect {__version__}")
    parser.set_defaults(describe_server=describe_server)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    if extend:
        extend(commands)
    add_client_commands(commands)
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(parser)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options) or 0)
    except BrokenPipeError:
        # As after `| head`. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (RecollectError, OSError) as error:
        tell(f"recollect: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
