"""The client's commands, in the order of `recollect --help`.

Declaring a command without importing its code, which loads only when it runs.

The arguments of the commands that are for people, and need a personal token.

The arguments of `recollect import`, `index` and `snapshot`.

The arguments of `recollect skills`.

The arguments of `recollect runner`.

The arguments of `recollect eval`.
"""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from datetime import date
from importlib import import_module
from typing import TYPE_CHECKING, get_args

from recollect_client._hosts.registry import NAMES as HOSTS
from recollect_client._hosts.registry import all_hosts
from recollect_client._shared.terminal import LEVELS
from recollect_client.results import Kind, Status, Verdict

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers


_REASON_HELP = "why, for the claim's history"

_EXCLUDE_HELP = "leave out files and folders that match; may be repeated"

_SOURCES = "env:VARIABLE, file:PATH or vault:MOUNT/PATH#KEY"

_THRESHOLDS = [percent / 100 for percent in range(10, 61, 5)]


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
    connect = add_command(commands, "connect", summary, "_commands.connect.connect", json=False)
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
    add = add_command(
        commands, "disconnect", summary, "_commands.connect.run", json=False
    ).add_argument
    add("--folder", metavar="DIR", help="disconnect DIR, not the current folder")
    add("--all", action="store_true", help="disconnect every folder")

    add_command(
        commands, "doctor", "check the set-up, and say how to fix it", "_commands.doctor.run"
    )


def _add_earlier_sessions_commands(commands: Subparsers) -> None:
    summary = "import the hosts' earlier sessions in connected folders"
    backfill = add_command(commands, "backfill", summary, "_commands.backfill.run")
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
    add = add_command(commands, "learn", summary, "_commands.learn.run").add_argument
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
        choices=all_hosts("headless"),
        help="the host that reads; default: the one that ran most of the sessions",
    )
    add("--model", metavar="NAME", help="as the host names it; default: the host's own")
    add("--brain", metavar="SLUG", help="default: this folder's")


def _add_everyday_commands(commands: Subparsers) -> None:
    def everyday(name: str, summary: str, *, scoped: bool = False) -> ArgumentParser:
        parser = add_command(commands, name, summary, f"_commands.claims.run_{name}")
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
    status = add_command(commands, "status", summary, "_commands.status.run")
    status.add_argument("--brain", metavar="SLUG", help="default: this folder's")

    summary = "show the local server's log and the client's failures"
    add = add_command(commands, "logs", summary, "_commands.status.run_logs").add_argument
    add("-f", "--follow", action="store_true", help="keep showing new entries")
    add("-n", "--lines", type=count_up_to(1_000_000), default=50, metavar="N", help="default: 50")
    add("--request", metavar="ID", help="only this request and its jobs")
    add("--level", type=str.lower, choices=LEVELS, default=LEVELS[0], help="only this or worse")


def _add_plumbing(commands: Subparsers) -> None:
    summary = "upload the queued events now"
    add = add_command(commands, "flush", summary, "_commands.flush.run", json=False).add_argument
    add("--retry", action="store_true", help="also resend rejected events")
    add("--discard", action="store_true", help="delete what cannot be uploaded")

    summary = "print the script that completes this command in a shell"
    completion = add_command(
        commands, "completion", summary, "_commands.parser.print_completion", json=False
    )
    completion.add_argument("shell", choices=["bash", "zsh", "fish", "powershell"])

    summary = "serve this folder's Brain as a stdio MCP server"
    add_command(commands, "mcp", summary, "_commands.bridge.serve_stdio", json=False)

    # Listed for --help only: `main` runs hooks before it builds this parser.
    hook = commands.add_parser("hook", help="handle one event from an agent host, on stdin")
    hook.add_argument("host", choices=HOSTS)


def add_command(
    commands: Subparsers, name: str, summary: str, handler: str, *, json: bool = True
) -> ArgumentParser:
    """`handler` is `module.function` in this package. It may return the exit code."""

    def run(options: Namespace) -> int:
        module, _, function = handler.rpartition(".")
        return int(getattr(import_module(f"recollect_client.{module}"), function)(options) or 0)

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


def add_personal_commands(commands: Subparsers) -> None:
    login = add_command(
        commands,
        "login",
        "get a personal token, to review, erase and publish",
        "_local.login.run_login",
    )
    login.add_argument("url", metavar="URL", nargs="?", help="default: this folder's server")
    login.add_argument("--no-browser", action="store_true", help="only print the approval link")
    add_command(
        commands, "logout", "end and delete your personal tokens", "_local.login.run_logout"
    )

    review = add_command(
        commands, "review", "list the claims that wait for a person", "_commands.claims.review"
    )
    review.add_argument("--unverified", action="store_true", help="list unverified claims instead")
    review.add_argument("--retired", action="store_true", help="list retired rules' claims instead")
    _add_decisions(commands)
    _add_erase(commands)


def _add_decisions(commands: Subparsers) -> None:
    accept = _add_decision(commands, "accept", "make claims active", "_commands.claims.accept")
    accept.add_argument("--replace", action="store_true", help="supersede what they contradict")

    correct = add_command(
        commands, "correct", "replace a claim with your wording", "_commands.claims.correct"
    )
    correct.add_argument("id", metavar="ID")
    correct.add_argument("text", metavar="TEXT")
    correct.add_argument("--reason", default="", help=_REASON_HELP)

    withdraw = add_command(
        commands, "withdraw", "stop recalling and learning claims", "_commands.claims.withdraw"
    )
    withdraw.add_argument("ids", metavar="ID", nargs="*")
    withdraw.add_argument("--source", metavar="ID", help="all that was learned from this source")
    withdraw.add_argument("--device", metavar="ID", help="all that was learned from this device")
    withdraw.add_argument("--reason", required=True, help=_REASON_HELP)
    withdraw.set_defaults(action="withdraw")

    # `recollect restore` is the server's, for backups.
    reinstate = _add_decision(commands, "reinstate", "bring back withdrawn or forgotten claims")
    reinstate.set_defaults(action="restore")
    _add_decision(commands, "pin", "deliver claims at the start of every session")
    _add_decision(commands, "unpin", "deliver claims only when they are relevant")
    _add_decision(commands, "dismiss", "keep claims that were called outdated or wrong")


def _add_erase(commands: Subparsers) -> None:
    erase = commands.add_parser("erase", help="remove a claim, a source or a string for good")
    targets = erase.add_subparsers(dest="target", required=True)
    for name, summary in (
        ("claim", "a claim, and the words that it quotes"),
        ("source", "a source or session, and what rests on it"),
        ("text", "a string, wherever it occurs; read from a hidden prompt or stdin"),
    ):
        target = add_command(targets, name, summary, "_commands.claims.erase")
        if name == "text":
            # Taken only to be refused: argparse's own complaint would print the secret.
            target.add_argument("stray", nargs="*", help=SUPPRESS)
        else:
            target.add_argument("id", metavar="ID")
        target.add_argument("--preview", action="store_true", help="only count what would go")
        target.add_argument("--yes", action="store_true", help="do not ask")


def _add_decision(
    commands: Subparsers,
    action: str,
    summary: str,
    handler: str = "_commands.claims.decide",
) -> ArgumentParser:
    parser = add_command(commands, action, summary, handler)
    parser.add_argument("ids", metavar="ID", nargs="+")
    parser.add_argument("--reason", default="", help=_REASON_HELP)
    parser.set_defaults(action=action)
    return parser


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


def add_skill_commands(commands: Subparsers) -> None:
    skills = commands.add_parser("skills", help="list, install and publish the team's skills")
    verbs = skills.add_subparsers(dest="verb", required=True, metavar="VERB")

    add_command(verbs, "list", "list the Brain's skills", "_commands.skills.list_skills")
    add = add_command(verbs, "show", "print a skill", "_commands.skills.show_skill").add_argument
    add("name", metavar="NAME")
    add("path", metavar="FILE", nargs="?", help="one of its other files")

    summary = "copy the skills that apply here into the hosts' folders now"
    install = add_command(verbs, "install", summary, "_commands.skills.install")
    install.add_argument("names", metavar="NAME", nargs="*", help="default: all")
    install.add_argument("--persist", action="store_true", help="keep them between sessions")
    add_host_option(install)
    summary = "unpin skills, and remove the copies that no session is using"
    uninstall = add_command(verbs, "uninstall", summary, "_commands.skills.uninstall")
    uninstall.add_argument("names", metavar="NAME", nargs="*", help="default: all")

    summary = "publish skills or an AGENTS.md; needs the manager role"
    add = add_command(verbs, "publish", summary, "_commands.skills.publish").add_argument
    add("paths", metavar="PATH", nargs="+", help="a folder, a folder of them, a zip or a file")
    add("--name", help="in place of the skill's own")
    add("--repository", metavar="REMOTE", help='limit it to this repository; "" lifts the limit')
    add("--environment", metavar="LABEL", help='limit it to this environment; "" lifts the limit')
    add("--preview", action="store_true", help="only say what would happen")
    add("--yes", action="store_true", help="publish the rest if something is refused")

    for verb, summary in (
        ("rollback", "publish an earlier revision again"),
        ("disable", "take a skill from every host"),
        ("enable", "offer a disabled skill again, or publish a draft"),
    ):
        add = add_command(verbs, verb, summary, "_commands.skills.decide").add_argument
        add("name", metavar="NAME")
        if verb == "rollback":
            add("revision", metavar="REVISION", type=int)


def add_runner_commands(commands: Subparsers) -> None:
    summary = "run tool calls on this machine, until stopped"
    runner = add_command(commands, "runner", summary, "_runner.setup.run", json=False)
    add = runner.add_argument
    add("--name", help="serve the whole team under this name; default: only this device's calls")
    add("--server", metavar="URL", help="pair with this server; default: the one paired before")
    add("--no-browser", action="store_true", help="only print the approval link")
    verbs = runner.add_subparsers(metavar="VERB")

    summary = "let the runner start a connection's server"
    add = add_command(verbs, "allow", summary, "_runner.setup.allow", json=False).add_argument
    add("connection", metavar="CONNECTION")
    add("--command", metavar="LINE", help="its command; default: the Brain's, once you confirm it")
    add("--url", help="its address, for an HTTP server")
    add("--folder", metavar="DIR", help="where the command runs; default: your home folder")
    for option, metavar, purpose in (
        ("--env", "NAME=VALUE", "set a variable"),
        ("--secret", "NAME=SOURCE", f"set a variable, or a URL's header, from {_SOURCES}"),
    ):
        add(option, metavar=metavar, action="append", default=[], help=purpose)

    deny = add_command(verbs, "deny", "take that back", "_runner.setup.deny", json=False)
    deny.add_argument("connection", metavar="CONNECTION")
    add_command(verbs, "list", "show what is allowed here", "_runner.setup.list_allowed")


def add_eval_command(commands: Subparsers) -> None:
    summary = "score labelled queries against a Brain, and sweep its relevance threshold"
    parser = add_command(commands, "eval", summary, "_commands.evaluate.evaluate")
    add = parser.add_argument
    add("file", metavar="FILE", help="JSON Lines, a JSON array or CSV, with `query` and `relevant`")
    add(
        "--limit",
        type=count_up_to(100),
        default=10,
        metavar="K",
        help="items for each query (default: 10)",
    )
    add(
        "--thresholds",
        type=_thresholds,
        default=_THRESHOLDS,
        metavar="T,T",
        help="to try beside the Brain's own (default: 0.1 to 0.6, in steps of 0.05)",
    )
    add("--repository", metavar="REMOTE", help="recall as in this repository")
    add("--environment", metavar="LABEL", help="recall as in this environment")
    add("--misses", action="store_true", help="list the queries that miss at the Brain's threshold")
    add("--csv", metavar="PATH", help="also write the table to PATH")


def _thresholds(text: str) -> list[float]:
    try:
        thresholds = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        thresholds = []
    if not (thresholds and all(0 <= threshold <= 1 for threshold in thresholds)):
        raise ArgumentTypeError(f"give numbers from 0 to 1, as in 0.2,0.35, not {text!r}")
    return thresholds
