"""The `recollect` command. Imports are local, because a hook must not pay for other commands."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from recollect_client._commands.parser import Subparsers as Subparsers

DescribeServer = Callable[[], dict[str, object]]

_SERVER_COMMANDS = ("up", "stop", "web", "worker", "manage", "backup", "restore", "ledger")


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
        # The next four are the detached processes that hooks start.
        case ["_upload", url, brain]:
            from recollect_client._local.autostart import upload_with_autostart

            upload_with_autostart(url, brain)
        case ["_report", url, brain, report]:
            from recollect_client._skills.session import report_in_background

            report_in_background(url, brain, report)
        case ["_upkeep", folder]:
            from recollect_client._indexing.snapshot import sync_in_background

            sync_in_background(folder)
        case ["_refresh"]:
            from recollect_client._indexing.folders import refresh_in_background

            refresh_in_background()
        case _:
            return _run_command(arguments, extend, describe_server)
    return 0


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
    from recollect_client._commands.parser import build_parser
    from recollect_client._shared.errors import RecollectError
    from recollect_client._shared.terminal import tell

    parser = build_parser(extend)
    parser.set_defaults(describe_server=describe_server)
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(parser)
    if not extend and arguments and arguments[0] in _SERVER_COMMANDS:
        tell(
            f"recollect: `{arguments[0]}` is a command of the server, and this is only the client. "
            "Run it on the server's machine, or install the server here: see docs/get-started.md "
            "in Recollect's repository. To use your team's server, run `recollect connect URL`."
        )
        return 2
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
