"""The client's commands, in the order of `recollect --help`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from datetime import date
from typing import TYPE_CHECKING, get_args

from recollect_client._arguments import HOSTS, add_command, add_host_option, count_up_to
from recollect_client._eval.command import add_eval_command
from recollect_client._indexing.commands import add_indexing_commands
from recollect_client._log_text import LEVELS
from recollect_client._personal_commands import add_personal_commands
from recollect_client._runner.commands import add_runner_commands
from recollect_client._skills.commands import add_skill_commands
from recollect_client.results import Kind, Status, Verdict

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers


def add_client_commands(commands: Subparsers) -> None:
    _add_setup_commands(commands)
    _add_earlier_sessions_commands(commands)
    _add_everyday_commands(commands)
    _add_watching_commands(commands)
    add_skill_commands(commands)
    add_indexing_commands(commands)
    add_personal_commands(commands)
    add_runner_commands(commands)
    add_eval_command(commands)
    _add_plumbing(commands)


def print_completion(options: Namespace) -> None:
    from argcomplete.shell_integration import shellcode

    print(shellcode(["recollect"], shell=options.shell))


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"give a date such as 2026-03-01, not {text!r}") from None


def _add_setup_commands(commands: Subparsers) -> None:
    summary = "connect this folder and its agents to a Brain"
    connect = add_command(commands, "connect", summary, "_connect.connect", json=False)
    add = connect.add_argument
    add("url", metavar="URL", nargs="?", help="the server; not needed to reinstall the plugin")
    add("--folder", metavar="DIR", help="connect DIR, not the current folder")
    add("--no-browser", action="store_true", help="only print the approval link")
    add(
        "--checkpoints",
        action=BooleanOptionalAction,
        help="ask this machine's agents to save what lasts; on until you turn it off",
    )
    add_host_option(connect)

    summary = "remove what `connect` added for this folder"
    add = add_command(commands, "disconnect", summary, "_disconnect.run", json=False).add_argument
    add("--folder", metavar="DIR", help="disconnect DIR, not the current folder")
    add("--all", action="store_true", help="disconnect every folder")

    add_command(commands, "doctor", "check the set-up, and say how to fix it", "_doctor.run")


def _add_earlier_sessions_commands(commands: Subparsers) -> None:
    summary = "import the hosts' earlier sessions in connected folders"
    backfill = add_command(commands, "backfill", summary, "_backfill.run")
    add = backfill.add_argument
    add("--preview", action="store_true", help="only count what there is")
    add("--yes", action="store_true", help="send the sessions, and ask nothing")
    add(
        "--memories",
        action=BooleanOptionalAction,
        help="import Claude Code's memory files as personal claims, or do not offer to",
    )
    add(
        "--since",
        metavar="YYYY-MM-DD",
        type=_day,
        help="skip sessions that ended earlier",
    )
    add_host_option(backfill)

    summary = "have your own agent host learn from your backfilled sessions"
    add = add_command(commands, "learn", summary, "_learning.command.run").add_argument
    add("--preview", action="store_true", help="only estimate the cost")
    add("--yes", action="store_true", help="do not ask")
    add(
        "--budget",
        metavar="TOKENS",
        type=count_up_to(1_000_000_000),
        default=200_000,
        help="the most that this run may spend; default: %(default)s",
    )
    add("--since", metavar="YYYY-MM-DD", type=_day, help="skip sessions that ended earlier")
    add(
        "--host",
        choices=("claude-code", "codex", "opencode"),
        help="the host that reads; default: the one that ran most of the sessions",
    )
    add("--model", metavar="NAME", help="as the host names it; default: the host's own")
    add("--brain", metavar="SLUG", help="default: this folder's")


def _add_everyday_commands(commands: Subparsers) -> None:
    def everyday(name: str, summary: str, *, scoped: bool = False) -> ArgumentParser:
        parser = add_command(commands, name, summary, f"_everyday.run_{name}")
        parser.add_argument("--brain", metavar="SLUG", help="default: this folder's")
        if scoped:
            where = parser.add_mutually_exclusive_group().add_argument
            where("--repository", metavar="REMOTE", help="default: this folder's")
            where("--everywhere", action="store_true", help="for every repository")
            parser.add_argument("--environment", metavar="LABEL", help="such as staging")
        return parser

    add = everyday("remember", "store a statement for later sessions", scoped=True).add_argument
    add("text", metavar="TEXT", nargs="+", help="or - to read it from stdin")
    add("--kind", choices=get_args(Kind))
    add("--personal", action="store_true", help="keep it in your personal Brain")

    add = everyday("recall", "find what the Brain knows", scoped=True).add_argument
    add("text", metavar="QUERY", nargs="+", help="or - to read it from stdin")
    add("--limit", type=count_up_to(100), default=10, metavar="N")
    add("--as-of", metavar="TIME", help="what was true then, such as 2026-03-01")

    everyday("show", "show a claim with its evidence").add_argument("id", metavar="ID")

    add = everyday("list", "list claims, newest first", scoped=True).add_argument
    add("--status", choices=get_args(Status))
    add("--kind", choices=get_args(Kind))
    add("--limit", type=count_up_to(1_000_000), default=20, metavar="N")

    add = everyday("update", "replace a claim by a newer statement").add_argument
    add("id", metavar="ID")
    add("text", metavar="TEXT", nargs="+", help="or - to read it from stdin")

    everyday("forget", "drop claims of your own").add_argument("ids", metavar="ID", nargs="+")

    add = everyday("feedback", "say that a claim helped, is outdated or is wrong").add_argument
    add("id", metavar="ID")
    add("verdict", choices=get_args(Verdict))
    add("--reason", metavar="WHY", help="for the person who reviews it")


def _add_watching_commands(commands: Subparsers) -> None:
    summary = "show the local server, this folder's Brain, the hosts and the queue"
    status = add_command(commands, "status", summary, "_status.run")
    status.add_argument("--brain", metavar="SLUG", help="default: this folder's")

    summary = "show the local server's log and the client's failures"
    add = add_command(commands, "logs", summary, "_logs.run").add_argument
    add("-f", "--follow", action="store_true", help="keep showing new entries")
    add("-n", "--lines", type=count_up_to(1_000_000), default=50, metavar="N", help="default: 50")
    add("--request", metavar="ID", help="only this request and its jobs")
    add("--level", type=str.lower, choices=LEVELS, default=LEVELS[0], help="only this or worse")


def _add_plumbing(commands: Subparsers) -> None:
    summary = "upload the queued events now"
    add = add_command(commands, "flush", summary, "_flush.run", json=False).add_argument
    add("--retry", action="store_true", help="also resend rejected events")
    add("--discard", action="store_true", help="delete what cannot be uploaded")

    summary = "print the script that completes this command in a shell"
    completion = add_command(
        commands, "completion", summary, "_commands.print_completion", json=False
    )
    completion.add_argument("shell", choices=["bash", "zsh", "fish", "powershell"])

    summary = "serve this folder's Brain as a stdio MCP server"
    add_command(commands, "mcp", summary, "_bridge.serve_stdio", json=False)

    # Listed for --help only: `main` runs hooks before it builds this parser.
    hook = commands.add_parser("hook", help="handle one event from an agent host, on stdin")
    hook.add_argument("host", choices=HOSTS)
