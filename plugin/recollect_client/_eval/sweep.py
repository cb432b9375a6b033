"""Ask the Brain each query at each threshold, and report."""

import os
from argparse import Namespace

from recollect_client._callers import Reader
from recollect_client._errors import RecollectError
from recollect_client._eval.queries import Query, read_queries
from recollect_client._eval.report import Report, as_json, as_text, write_csv
from recollect_client._eval.scores import Result, best_threshold, judge, score
from recollect_client._terminal import show, show_json, show_progress

# The largest that the server takes, so that only the limit cuts a result.
_BUDGET_BYTES = 1_000_000


def evaluate(options: Namespace) -> None:
    queries = read_queries(options.file)
    if options.csv:
        _check_destination(options.csv, source=options.file)
    brain = Reader()
    current = float(brain.call("policy.inspect_recall")["threshold"])
    results: dict[float, list[Result]] = {
        threshold: [] for threshold in sorted({current, *options.thresholds})
    }
    try:
        for number, query in enumerate(queries, 1):
            show_progress(f"Query {number} of {len(queries)}")
            for threshold, so_far in results.items():
                so_far.append(_ask(brain, query, threshold, options))
    finally:
        show_progress("")
    sweep = [score(threshold, judged) for threshold, judged in results.items()]
    best = best_threshold(sweep, current)
    report = Report(brain.connection, options.limit, sweep, current, best, results[current])
    if options.json:
        show_json(as_json(report))
    else:
        show(as_text(report, with_misses=options.misses))
    if options.csv:
        write_csv(report, options.csv)


def _ask(brain: Reader, query: Query, threshold: float, options: Namespace) -> Result:
    try:
        answer = brain.call(
            "memory.recall",
            query=query.text,
            threshold=threshold,
            limit=options.limit,
            budget_bytes=_BUDGET_BYTES,
            repository=options.repository,
            environment=options.environment,
        )
    except RecollectError as error:
        raise RecollectError(error.code, f"At the query of line {query.line}: {error}") from error
    return judge(query, answer["items"])


def _check_destination(path: str, *, source: str) -> None:
    """Find out before a long sweep, not after it."""
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        raise RecollectError("usage", f"--csv takes a file in a folder that exists, not {path}.")
    if os.path.exists(path) and os.path.samefile(path, source):
        raise RecollectError("usage", f"--csv would overwrite the queries in {path}. Name another.")
