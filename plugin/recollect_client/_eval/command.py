"""The arguments of `recollect eval`."""

from __future__ import annotations

from argparse import ArgumentTypeError
from typing import TYPE_CHECKING

from recollect_client._arguments import add_command, count_up_to

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers

_THRESHOLDS = [percent / 100 for percent in range(10, 61, 5)]


def add_eval_command(commands: Subparsers) -> None:
    summary = "score labelled queries against a Brain, and sweep its relevance threshold"
    parser = add_command(commands, "eval", summary, "_eval.sweep.evaluate")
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
