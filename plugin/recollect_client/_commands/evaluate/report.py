"""Writes the scores as a table with advice, as JSON or as CSV."""

import csv
import json
import shlex
from typing import Any

from recollect_client._commands.evaluate.scoring import Report, Result, Scores
from recollect_client._shared.terminal import counted

_SHOWN_CHARACTERS = 100


def as_text(report: Report, *, with_misses: bool) -> str:
    queries = counted(len(report.results), "query", "queries")
    parts = [f"{queries} ({report.off_topic} off-topic) against {report.connection}"]
    parts.append(_table(report))
    if report.misses:
        count = f"{counted(len(report.misses), 'query', 'queries')} missed at the current threshold"
        listing = "".join(map(_describe_miss, report.misses))
        parts.append(f"{count}:{listing}" if with_misses else f"{count}. --misses lists them.")
    return "\n\n".join([*parts, *_advice(report)])


def as_json(report: Report) -> dict[str, Any]:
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


def write_csv(report: Report, path: str) -> None:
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
