"""`recollect eval`: ask the Brain each labelled query at each threshold, and score the answers."""

import csv
import json
import os
import shlex
from argparse import Namespace
from statistics import fmean, harmonic_mean
from typing import Any, NamedTuple

from recollect_client._commands.eval_queries import Query, comparable, read_queries
from recollect_client._commands.output import short_id, show_result
from recollect_client._local.callers import Reader
from recollect_client._local.connections import Connection
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import counted, show_progress

# The largest that the server takes, so that only the limit cuts a result.
_BUDGET_BYTES = 1_000_000
_SHOWN_CHARACTERS = 100


class Result(NamedTuple):
    """One query at one threshold."""

    query: Query
    # The ids of the items, best first, and whether each is relevant.
    returned: list[str]
    hits: list[bool]
    missing: frozenset[str]

    @property
    def is_miss(self) -> bool:
        return bool(self.missing if self.query.relevant else self.returned)


class Scores(NamedTuple):
    """All queries at one threshold. A measure with nothing to go on is None."""

    threshold: float
    recall: float | None
    precision: float | None
    mrr: float | None
    off_topic_silent: float | None
    mean_items: float | None


class Report(NamedTuple):
    connection: Connection
    limit: int
    sweep: list[Scores]
    current: float
    best: float | None
    # At the current threshold.
    results: list[Result]

    @property
    def off_topic(self) -> int:
        return sum(not result.query.relevant for result in self.results)

    @property
    def misses(self) -> list[Result]:
        return [result for result in self.results if result.is_miss]


def run(options: Namespace) -> None:
    queries = read_queries(options.file)
    if options.csv:
        _check_destination(options.csv, source=options.file)
    brain = Reader()
    current = float(brain.call("policy.inspect_recall")["threshold"])
    thresholds = sorted({current, *options.thresholds})
    results: dict[float, list[Result]] = {threshold: [] for threshold in thresholds}
    try:
        for number, query in enumerate(queries, 1):
            show_progress(f"Query {number} of {len(queries)}")
            for threshold, so_far in results.items():
                so_far.append(_ask(brain, query, threshold, options))
    finally:
        show_progress("")
    sweep = [_score(threshold, judged) for threshold, judged in results.items()]
    best = _best_threshold(sweep, current)
    report = Report(brain.connection, options.limit, sweep, current, best, results[current])
    show_result(options, _as_json(report), _as_text(report, with_misses=options.misses))
    if options.csv:
        _write_csv(report, options.csv)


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
    matched = [query.relevant & _labels_of(item) for item in answer["items"]]
    returned = [item["id"] for item in answer["items"]]
    return Result(query, returned, list(map(bool, matched)), query.relevant.difference(*matched))


def _check_destination(path: str, *, source: str) -> None:
    """Refuse a bad --csv path before a long sweep, not after it."""
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        raise RecollectError("usage", f"--csv takes a file in a folder that exists, not {path}.")
    if os.path.exists(path) and os.path.samefile(path, source):
        raise RecollectError("usage", f"--csv would overwrite the queries in {path}. Name another.")


def _score(threshold: float, results: list[Result]) -> Scores:
    labelled = [result for result in results if result.query.relevant]
    return Scores(
        threshold,
        recall=_mean([1 - len(each.missing) / len(each.query.relevant) for each in labelled]),
        precision=_mean([hit for result in results for hit in result.hits]),
        mrr=_mean([1 / (each.hits.index(True) + 1) if any(each.hits) else 0 for each in labelled]),
        off_topic_silent=_mean([not each.returned for each in results if not each.query.relevant]),
        mean_items=_mean([len(result.returned) for result in results]),
    )


def _best_threshold(sweep: list[Scores], current: float) -> float | None:
    """Return the best threshold, or None if no label was found: silence alone is no merit."""
    if not any(scores.recall for scores in sweep):
        return None
    top = max(map(_f_score, sweep))
    tied = [scores.threshold for scores in sweep if _f_score(scores) == top]
    # The middle of a plateau leaves the most room for queries that the file lacks.
    return current if current in tied else tied[(len(tied) - 1) // 2]


def _f_score(scores: Scores) -> float:
    """Return the harmonic mean of recall and quietness, so that giving up one never wins."""
    quietness = scores.precision if scores.off_topic_silent is None else scores.off_topic_silent
    return round(harmonic_mean([scores.recall or 0, quietness or 0]), 6)


def _labels_of(item: dict[str, Any]) -> set[str]:
    """Return the labels that an item matches: its id, and its citations' sources and refs."""
    cited = [citation[field] for citation in item["citations"] for field in ("source", "ref")]
    ids = filter(None, [item["id"], *(citation["source"] for citation in item["citations"])])
    return {comparable(name) for name in (item["id"], *cited, *map(short_id, ids)) if name}


def _mean(values: list[float]) -> float | None:
    return round(fmean(values), 4) if values else None


def _as_text(report: Report, *, with_misses: bool) -> str:
    queries = counted(len(report.results), "query", "queries")
    parts = [f"{queries} ({report.off_topic} off-topic) against {report.connection}"]
    parts.append(_table(report))
    if report.misses:
        count = f"{counted(len(report.misses), 'query', 'queries')} missed at the current threshold"
        listing = "".join(map(_describe_miss, report.misses))
        parts.append(f"{count}:{listing}" if with_misses else f"{count}. --misses lists them.")
    return "\n\n".join([*parts, *_advice(report)])


def _as_json(report: Report) -> dict[str, Any]:
    return {
        "url": report.connection.url,
        "brain": report.connection.brain,
        "queries": len(report.results),
        "off_topic": report.off_topic,
        "limit": report.limit,
        "current": report.current,
        "best": report.best,
        "thresholds": [scores._asdict() for scores in report.sweep],
        "misses": [
            {
                "line": miss.query.line,
                "query": miss.query.text,
                "missing": sorted(miss.missing),
                "returned": miss.returned,
            }
            for miss in report.misses
        ],
    }


def _write_csv(report: Report, path: str) -> None:
    """Write the table, with only numbers and fixed words, so that no cell can be a formula."""
    with open(path, "w", encoding="ascii", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*Scores._fields, "limit", "mark"])
        writer.writerows([*scores, report.limit, _mark(report, scores)] for scores in report.sweep)


def _table(report: Report) -> str:
    headings = ["Threshold", f"Recall@{report.limit}", "Precision", "  MRR", "Off-topic silent"]
    headings.append("Mean items")
    lines = ["  ".join(headings)]
    for scores in report.sweep:
        shares = ["-" if share is None else f"{share:.3f}" for share in scores[1:-1]]
        cells = [_format_threshold(scores.threshold), *shares, f"{scores.mean_items:.1f}"]
        aligned = [cell.rjust(len(heading)) for cell, heading in zip(cells, headings, strict=True)]
        lines.append("  ".join([*aligned, _mark(report, scores)]).rstrip())
    return "\n".join(lines)


def _mark(report: Report, scores: Scores) -> str:
    marks = {"current": report.current, "best": report.best}
    return " and ".join(name for name, value in marks.items() if value == scores.threshold)


def _describe_miss(miss: Result) -> str:
    text = " ".join(miss.query.text.split())
    if len(text) > _SHOWN_CHARACTERS:
        text = f"{text[:_SHOWN_CHARACTERS]}…"
    if miss.missing:
        problem = f"not found: {', '.join(sorted(miss.missing))}"
    else:
        problem = f"off-topic, but returned: {', '.join(miss.returned)}"
    return f"\n  line {miss.query.line}: {text}\n    {problem}"


def _advice(report: Report) -> list[str]:
    if report.off_topic == len(report.results):
        return ["No query has labels, so no threshold is best. Add some that should find an item."]
    if report.best is None:
        return [
            "No label was found at any threshold. Check that they are this Brain's ids or refs."
        ]
    advice = []
    if not report.off_topic:
        advice.append("No query is off-topic, so precision stands in for silence. Add some.")
    if len(report.sweep) > 1 and len({scores[1:] for scores in report.sweep}) == 1:
        return [*advice, "The threshold made no difference. It needs the server's embedding model."]
    if report.best == report.current:
        return [*advice, "The current threshold is the best of these."]
    url, brain, _ = report.connection
    address = shlex.quote(f"{url}/api/brains/{brain}/policy/set_recall")
    return [
        *advice,
        f"To apply {_format_threshold(report.best)}, a manager sets it on the portal's Explain "
        "page, or with a personal token:",
        f'  curl {address} \\\n    -H "Authorization: Bearer $TOKEN" '
        f"-H 'Content-Type: application/json' -d '{json.dumps({'threshold': report.best})}'",
    ]


def _format_threshold(threshold: float) -> str:
    return f"{threshold:.2f}" if round(threshold, 2) == threshold else f"{threshold:g}"
