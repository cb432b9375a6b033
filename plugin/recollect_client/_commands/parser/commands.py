"""The client's commands and their arguments, in the order of `recollect --help`.

A summary has at most 64 characters, so that its line fits a terminal of 80 columns.
"""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from typing import get_args

from recollect_client._commands.parser.argument_types import count_up_to, day, encoding, thresholds
from recollect_client._commands.parser.subparsers import Subparsers
from recollect_client._hosts.registry import all_hosts
from recollect_client._shared.terminal import LEVELS
from recollect_client.results import Kind, Status, Verdict

_EXCLUDE_HELP = "leave out files and folders that match; may be repeated"
_HOST_HELP = "only this host; may be repeated"
_REASON_HELP = "why, for the claim's history"
_SINCE_HELP = "skip sessions that ended earlier"
_STDIN_HELP = "or - to read it from stdin"


def add_commands(commands: Subparsers) -> None:
    for heading, add_group in (
        ("Set up this machine", _add_setup_commands),
        ("Remember and recall", _add_claim_commands),
        ("Add files and earlier sessions", _add_import_commands),
        ("Review the team's claims (after `recollect login`)", _add_review_commands),
        ("Share skills and tools", _add_sharing_commands),
        ("Check and troubleshoot", _add_check_commands),
        ("Run by agent hosts", _add_host_commands),
    ):
        commands.start_group(heading)
        add_group(commands)


def _add_setup_commands(commands: Subparsers) -> None:
    summary = "connect this folder and its agents to a Brain"
    add = commands.add("connect", summary, "_commands.connect.connect", json=False).add_argument
    add("url", metavar="URL", nargs="?", help="the server; not needed to reinstall the plugin")
    add("--folder", metavar="DIR", help="connect DIR, not the current folder")
    add("--no-browser", action="store_true", help="only print the approval link")
    purpose = "ask this machine's agents to save what lasts; on until you turn it off"
    add("--checkpoints", action=BooleanOptionalAction, help=purpose)
    add("--host", action="append", choices=list(all_hosts()), help=_HOST_HELP)

    summary = "remove what `connect` added for this folder"
    parser = commands.add("disconnect", summary, "_commands.connect.disconnect", json=False)
    parser.add_argument("--folder", metavar="DIR", help="disconnect DIR, not the current folder")
    parser.add_argument("--all", action="store_true", help="disconnect every folder")

    summary = "get a personal token, to review, erase and publish"
    add = commands.add("login", summary, "_local.login.run_login").add_argument
    add("url", metavar="URL", nargs="?", help="default: this folder's server")
    add("--no-browser", action="store_true", help="only print the approval link")

    commands.add("logout", "end and delete your personal tokens", "_local.login.run_logout")

    summary = "print the script that completes this command in a shell"
    parser = commands.add("completion", summary, "_commands.parser.print_completion", json=False)
    parser.add_argument("shell", choices=["bash", "zsh", "fish", "powershell"])


def _add_claim_commands(commands: Subparsers) -> None:
    def command(name: str, summary: str, *, scoped: bool = False) -> ArgumentParser:
        parser = commands.add(name, summary, f"_commands.claims.run_{name}")
        parser.add_argument("--brain", metavar="SLUG", help="default: this folder's")
        if scoped:
            where = parser.add_mutually_exclusive_group().add_argument
            where("--repository", metavar="REMOTE", help="default: this folder's")
            where("--everywhere", action="store_true", help="for every repository")
            parser.add_argument("--environment", metavar="LABEL", help="such as staging")
        return parser

    add = command("remember", "store a statement for later sessions", scoped=True).add_argument
    add("text", metavar="TEXT", nargs="+", help=_STDIN_HELP)
    add("--kind", choices=get_args(Kind))
    add("--personal", action="store_true", help="keep it in your personal Brain")

    add = command("recall", "find what the Brain knows", scoped=True).add_argument
    add("text", metavar="QUERY", nargs="+", help=_STDIN_HELP)
    add("--limit", type=count_up_to(100), default=10, metavar="N")
    add("--as-of", metavar="TIME", help="what was true then, such as 2026-03-01")

    command("show", "show a claim with its evidence").add_argument("id", metavar="ID")

    add = command("list", "list claims, newest first", scoped=True).add_argument
    add("--status", choices=get_args(Status))
    add("--kind", choices=get_args(Kind))
    add("--limit", type=count_up_to(1_000_000), default=20, metavar="N")

    add = command("update", "replace a claim by a newer statement").add_argument
    add("id", metavar="ID")
    add("text", metavar="TEXT", nargs="+", help=_STDIN_HELP)

    summary = "drop your own claims: kept in history, and may be learned again"
    command("forget", summary).add_argument("ids", metavar="ID", nargs="+")

    add = command("feedback", "say that a claim helped, is outdated or is wrong").add_argument
    add("id", metavar="ID")
    add("verdict", choices=get_args(Verdict))
    add("--reason", metavar="WHY", help="for the person who reviews it")


def _add_import_commands(commands: Subparsers) -> None:
    summary = "upload documents once, as they are now"
    add = commands.add("import", summary, "_indexing.importing.run").add_argument
    add("paths", metavar="PATH", nargs="+", help="a file, or a folder of them")
    add("--brain", metavar="SLUG", help="default: this folder's")
    add("--environment", metavar="LABEL", help="what they apply to, such as staging")
    add("--encoding", type=encoding, help="of the text files, such as cp1250 (default: detected)")
    add("--exclude", metavar="GLOB", action="append", default=[], help=_EXCLUDE_HELP)

    summary = "keep a folder searchable, following its edits and deletions"
    index = commands.add("index", summary, "_indexing.folders.run")
    index.usage = "recollect index [options] (FOLDER... | refresh | stats | forget FOLDER...)"
    add = index.add_argument
    add("words", metavar="FOLDER", nargs="*", help="a folder to index and remember")
    add("--brain", metavar="SLUG", help="default: your personal Brain")
    add("--exclude", metavar="GLOB", action="append", help=f"{_EXCLUDE_HELP}; is remembered")
    add("--everywhere", action="store_true", help="recall a checkout's files in any repository")
    add("--yes", action="store_true", help="send files to another machine without asking")

    summary = "record a git commit: its docs, history and code in outline"
    add = commands.add("snapshot", summary, "_indexing.snapshot.run").add_argument
    add("commit", metavar="COMMIT", nargs="?", help="default: HEAD")
    purpose = f"{_EXCLUDE_HELP}; holds for the whole team"
    add("--exclude", metavar="GLOB", action="append", help=purpose)
    add("--default-branch", metavar="NAME", help="default: origin's, or else main or master")

    wiki = commands.add_parser("wiki", help="import a folder or an export as wiki pages")
    verbs = Subparsers(wiki, required=True, metavar="VERB")
    summary = "make pages of Markdown, or an export of Notion or Confluence"
    add = verbs.add("import", summary, "_commands.wiki.import_pages").add_argument
    add("path", metavar="PATH", help="a folder or a zip")
    add("--parent", metavar="PAGE", help="the title or id of the page to put them under")
    add("--preview", action="store_true", help="only say what would happen")
    add("--exclude", metavar="GLOB", action="append", default=[], help=_EXCLUDE_HELP)

    summary = "upload your agents' earlier sessions in connected folders"
    add = commands.add("backfill", summary, "_commands.backfill.run").add_argument
    with_memories = all_hosts("memory_files")
    add("--preview", action="store_true", help="only count what there is")
    add("--yes", action="store_true", help="send the sessions, and ask nothing")
    titles = " and ".join(host.title for host in with_memories.values())
    purpose = f"import {titles}'s memory files as personal claims, or do not offer to"
    add("--memories", action=BooleanOptionalAction, help=purpose)
    add("--since", metavar="YYYY-MM-DD", type=day, help=_SINCE_HELP)
    names = list(all_hosts("transcripts") | with_memories)
    add("--host", action="append", choices=names, help=_HOST_HELP)

    summary = "have your own agent host learn from your backfilled sessions"
    add = commands.add("learn", summary, "_commands.learn.run").add_argument
    add("--preview", action="store_true", help="only estimate the cost")
    add("--yes", action="store_true", help="do not ask")
    purpose = "the most that this run may spend; default: %(default)s"
    add("--budget", metavar="TOKENS", type=count_up_to(10**9), default=200_000, help=purpose)
    add("--since", metavar="YYYY-MM-DD", type=day, help=_SINCE_HELP)
    purpose = "the host that reads; default: the one that ran most of the sessions"
    add("--host", choices=list(all_hosts("headless")), help=purpose)
    add("--model", metavar="NAME", help="as the host names it; default: the host's own")
    add("--brain", metavar="SLUG", help="default: this folder's")


def _add_review_commands(commands: Subparsers) -> None:
    def decision(name: str, summary: str, handler: str = "decide") -> ArgumentParser:
        parser = commands.add(name, summary, f"_commands.claims.{handler}")
        parser.add_argument("ids", metavar="ID", nargs="+")
        parser.add_argument("--reason", default="", help=_REASON_HELP)
        parser.set_defaults(action=name)
        return parser

    summary = "list the claims that wait for a person"
    add = commands.add("review", summary, "_commands.claims.review").add_argument
    add("--unverified", action="store_true", help="list unverified claims instead")
    add("--retired", action="store_true", help="list retired rules' claims instead")

    add = decision("accept", "make claims active", "accept").add_argument
    add("--replace", action="store_true", help="supersede what they contradict")

    summary = "replace a claim with your wording"
    add = commands.add("correct", summary, "_commands.claims.correct").add_argument
    add("id", metavar="ID")
    add("text", metavar="TEXT")
    add("--reason", default="", help=_REASON_HELP)

    decision("dismiss", "keep claims that were called outdated or wrong")
    decision("pin", "deliver claims at the start of every session")
    decision("unpin", "deliver claims only when they are relevant")

    summary = "reject anyone's claims: kept on record, and never learned again"
    withdraw = commands.add("withdraw", summary, "_commands.claims.withdraw")
    withdraw.set_defaults(action="withdraw")
    add = withdraw.add_argument
    add("ids", metavar="ID", nargs="*")
    add("--source", metavar="ID", help="all that was learned from this source")
    add("--device", metavar="ID", help="all that was learned from this device")
    add("--reason", required=True, help=_REASON_HELP)

    # `recollect restore` is the server's, for backups.
    decision("reinstate", "bring back withdrawn or forgotten claims").set_defaults(action="restore")

    summary = "delete a claim, a source or a secret for good, history included"
    targets = Subparsers(commands.add_parser("erase", help=summary), dest="target", required=True)
    for name, summary in (
        ("claim", "a claim, and the words that it quotes"),
        ("source", "a source or session, and what rests on it"),
        ("text", "a string, wherever it occurs; read from a hidden prompt or stdin"),
    ):
        add = targets.add(name, summary, "_commands.claims.erase").add_argument
        if name == "text":
            # Taken only to be refused: argparse's own complaint would print the secret.
            add("stray", nargs="*", help=SUPPRESS)
        else:
            add("id", metavar="ID")
        add("--preview", action="store_true", help="only count what would go")
        add("--yes", action="store_true", help="do not ask")


def _add_sharing_commands(commands: Subparsers) -> None:
    skills = commands.add_parser("skills", help="list, install and publish the team's skills")
    _add_skill_verbs(Subparsers(skills, dest="verb", required=True, metavar="VERB"))

    summary = "run tool calls on this machine, until stopped"
    runner = commands.add("runner", summary, "_runner.setup.run", json=False)
    add = runner.add_argument
    add("--name", help="serve the whole team under this name; default: only this device's calls")
    add("--server", metavar="URL", help="the server to serve; default: the one paired before")
    add("--pair", action="store_true", help="pair again, for a new token or another Brain")
    add("--no-browser", action="store_true", help="only print the approval link")
    _add_runner_verbs(Subparsers(runner, metavar="VERB"))


def _add_skill_verbs(verbs: Subparsers) -> None:
    verbs.add("list", "list the Brain's skills", "_commands.skills.list_skills")

    add = verbs.add("show", "print a skill", "_commands.skills.show_skill").add_argument
    add("name", metavar="NAME")
    add("path", metavar="FILE", nargs="?", help="one of its other files")

    summary = "copy the skills that apply here into the hosts' folders now"
    install = verbs.add("install", summary, "_commands.skills.install")
    install.add_argument("names", metavar="NAME", nargs="*", help="default: all")
    install.add_argument("--persist", action="store_true", help="keep them between sessions")
    install.add_argument("--host", action="append", choices=list(all_hosts()), help=_HOST_HELP)

    summary = "unpin skills, and remove the copies that no session is using"
    uninstall = verbs.add("uninstall", summary, "_commands.skills.uninstall")
    uninstall.add_argument("names", metavar="NAME", nargs="*", help="default: all")

    summary = "publish skills or an AGENTS.md; needs the manager role"
    add = verbs.add("publish", summary, "_commands.skills.publish").add_argument
    add("paths", metavar="PATH", nargs="+", help="a folder, a folder of them, a zip or a file")
    add("--git", metavar="REPOSITORY", help="take each PATH from this repository's URL or folder")
    add("--ref", help="with --git: a branch, a tag or a commit; default: HEAD")
    add("--text-only", action="store_true", help="leave out scripts and assets, even if allowed")
    add("--name", help="in place of the skill's own")
    add("--repository", metavar="REMOTE", help='limit it to this repository; "" lifts the limit')
    add("--environment", metavar="LABEL", help='limit it to this environment; "" lifts the limit')
    add("--preview", action="store_true", help="only say what would happen")
    add("--yes", action="store_true", help="do not ask, even if something is refused")

    for verb, summary in (
        ("rollback", "publish an earlier revision again"),
        ("disable", "take a skill from every host"),
        ("enable", "offer a disabled skill again, or publish a draft"),
        ("rename", "give a skill another name"),
    ):
        add = verbs.add(verb, summary, "_commands.skills.decide").add_argument
        add("name", metavar="NAME")
        if verb == "rollback":
            add("revision", metavar="REVISION", type=int)
        if verb == "rename":
            add("to", metavar="NEW_NAME")

    summary = "delete a skill and all its revisions"
    add = verbs.add("delete", summary, "_commands.skills.delete").add_argument
    add("name", metavar="NAME")
    add("--yes", action="store_true", help="do not ask")

    summary = "opt this device in to skills with scripts, or out"
    add = verbs.add("scripts", summary, "_commands.skills.scripts").add_argument
    add("choice", nargs="?", choices=["on", "off"], help="default: show how it stands")
    add("--no-browser", action="store_true", help="only print the link")


def _add_runner_verbs(verbs: Subparsers) -> None:
    summary = "let the runner start a connection's server"
    add = verbs.add("allow", summary, "_runner.setup.allow", json=False).add_argument
    add("connection", metavar="CONNECTION")
    add("--command", metavar="LINE", help="its command; default: the Brain's, once you confirm it")
    add("--url", help="its address, for an HTTP server")
    add("--folder", metavar="DIR", help="where the command runs; default: your home folder")
    add("--env", metavar="NAME=VALUE", action="append", default=[], help="set a variable")
    sources = "env:VARIABLE, file:PATH or vault:MOUNT/PATH#KEY"
    purpose = f"set a variable, or a URL's header, from {sources}"
    add("--secret", metavar="NAME=SOURCE", action="append", default=[], help=purpose)
    purpose = "keep the values that this .mcp.json has for the env: secrets"
    add("--secrets-from", metavar="FILE", help=purpose)

    deny = verbs.add("deny", "take that back", "_runner.setup.deny", json=False)
    deny.add_argument("connection", metavar="CONNECTION")
    verbs.add("list", "show what is allowed here", "_runner.setup.list_allowed")


def _add_check_commands(commands: Subparsers) -> None:
    summary = "show the local server, this folder's Brain, hosts and queue"
    status = commands.add("status", summary, "_commands.doctor.run_status")
    status.add_argument("--brain", metavar="SLUG", help="default: this folder's")

    commands.add("doctor", "check the set-up, and say how to fix it", "_commands.doctor.run_doctor")

    summary = "show the local server's log and the client's failures"
    add = commands.add("logs", summary, "_commands.logs.run").add_argument
    add("-f", "--follow", action="store_true", help="keep showing new entries")
    add("-n", "--lines", type=count_up_to(1_000_000), default=50, metavar="N", help="default: 50")
    add("--request", metavar="ID", help="only this request and its jobs")
    add("--level", type=str.lower, choices=LEVELS, default=LEVELS[0], help="only this or worse")

    summary = "upload the queued events now"
    add = commands.add("flush", summary, "_commands.flush.run", json=False).add_argument
    add("--retry", action="store_true", help="also resend rejected events")
    add("--discard", action="store_true", help="delete what cannot be uploaded")

    summary = "score recall on labelled queries, and find the best threshold"
    add = commands.add("eval", summary, "_commands.evaluate.run").add_argument
    add("file", metavar="FILE", help="JSON Lines, a JSON array or CSV, with `query` and `relevant`")
    purpose = "items for each query (default: 10)"
    add("--limit", type=count_up_to(100), default=10, metavar="K", help=purpose)
    sweep = [percent / 100 for percent in range(10, 61, 5)]
    purpose = "to try beside the Brain's own (default: 0.1 to 0.6, in steps of 0.05)"
    add("--thresholds", type=thresholds, default=sweep, metavar="T,T", help=purpose)
    add("--repository", metavar="REMOTE", help="recall as in this repository")
    add("--environment", metavar="LABEL", help="recall as in this environment")
    add("--misses", action="store_true", help="list the queries that miss at the Brain's threshold")
    add("--csv", metavar="PATH", help="also write the table to PATH")


def _add_host_commands(commands: Subparsers) -> None:
    # Only for --help: `cli.main` runs a hook before it builds this parser.
    hook = commands.add_parser("hook", help="handle one event from an agent host, on stdin")
    hook.add_argument("host", choices=list(all_hosts()))

    summary = "serve this folder's Brain as a stdio MCP server"
    commands.add("mcp", summary, "_commands.bridge.server.run", json=False)
