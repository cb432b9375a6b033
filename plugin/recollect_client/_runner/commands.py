"""The arguments of `recollect runner`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recollect_client._arguments import add_command

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

_SOURCES = "env:VARIABLE, file:PATH or vault:MOUNT/PATH#KEY"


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
