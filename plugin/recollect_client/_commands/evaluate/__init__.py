"""`recollect eval`: score recall on labelled queries, and find the best threshold."""

import os
from argparse import Namespace

from recollect_client._commands.evaluate.queries import read_queries
from recollect_client._commands.evaluate.report import as_json, as_text, write_csv
from recollect_client._commands.evaluate.scoring import evaluate
from recollect_client._commands.output import show_result
from recollect_client._shared.errors import RecollectError


def run(options: Namespace) -> None:
    queries = read_queries(options.file)
    # Refuse a bad --csv path before a long sweep, not after it.
    path = options.csv
    if path and (os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or ".")):
        raise RecollectError("usage", f"--csv takes a file in a folder that exists, not {path}.")
    if path and os.path.exists(path) and os.path.samefile(path, options.file):
        raise RecollectError("usage", f"--csv would overwrite the queries in {path}. Name another.")
    report = evaluate(queries, options)
    show_result(options, as_json(report), as_text(report, with_misses=options.misses))
    if path:
        write_csv(report, path)
