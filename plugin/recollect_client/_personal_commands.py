"""The arguments of the commands that are for people, and need a personal token."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser
from typing import TYPE_CHECKING

from recollect_client._arguments import add_command

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

_REASON_HELP = "why, for the claim's history"


def add_personal_commands(commands: Subparsers) -> None:
    login = add_command(
        commands, "login", "get a personal token, to review, erase and publish", "_login.run_login"
    )
    login.add_argument("url", metavar="URL", nargs="?", help="default: this folder's server")
    login.add_argument("--no-browser", action="store_true", help="only print the approval link")
    add_command(commands, "logout", "end and delete your personal tokens", "_login.run_logout")

    review = add_command(
        commands, "review", "list the claims that wait for a person", "_curation.review"
    )
    review.add_argument("--unverified", action="store_true", help="list unverified claims instead")
    review.add_argument("--retired", action="store_true", help="list retired rules' claims instead")
    _add_decisions(commands)
    _add_erase(commands)


def _add_decisions(commands: Subparsers) -> None:
    accept = _add_decision(commands, "accept", "make claims active", "_curation.accept")
    accept.add_argument("--replace", action="store_true", help="supersede what they contradict")

    correct = add_command(
        commands, "correct", "replace a claim with your wording", "_curation.correct"
    )
    correct.add_argument("id", metavar="ID")
    correct.add_argument("text", metavar="TEXT")
    correct.add_argument("--reason", default="", help=_REASON_HELP)

    withdraw = add_command(
        commands, "withdraw", "stop recalling and learning claims", "_curation.withdraw"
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
        target = add_command(targets, name, summary, "_erasure.erase")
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
    handler: str = "_curation.decide",
) -> ArgumentParser:
    parser = add_command(commands, action, summary, handler)
    parser.add_argument("ids", metavar="ID", nargs="+")
    parser.add_argument("--reason", default="", help=_REASON_HELP)
    parser.set_defaults(action=action)
    return parser
