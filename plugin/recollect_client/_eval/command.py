"""The arguments of `recollect eval`."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

_THRESHOLDS = [percent / 100 for percent in range(10, 61, 5)]
_LARGEST_LIMIT = 100


def add_eval_command(commands: Subparsers) -> None:
    summary = "score labelled queries against a Brain, and sweep its relevance threshold"
    parser = commands.add_parser("eval", help=summary, description=summary)
    add = parser.add_argument
    add("file", metavar="FILE", help="JSON Lines, a JSON array or CSV, with `query` and `relevant`")
    add("--limit", type=_limit, default=10, metavar="K", help="items for each query (default: 10)")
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
    add("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=_run)


def _run(options: Namespace) -> None:
    # Here, because every other command builds this parser too.
    from recollect_client._eval.sweep import evaluate

    evaluate(options)


def _limit(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _LARGEST_LIMIT):
        raise ArgumentTypeError(f"give a whole number from 1 to {_LARGEST_LIMIT}, not {text!r}")
    return int(text)


def _thresholds(text: str) -> list[float]:
    try:
        thresholds = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        thresholds = []
    if not (thresholds and all(0 <= threshold <= 1 for threshold in thresholds)):
        raise ArgumentTypeError(f"give numbers from 0 to 1, as in 0.2,0.35, not {text!r}")
    return thresholds
