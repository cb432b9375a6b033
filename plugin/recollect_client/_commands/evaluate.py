"""`recollect eval`: ask the Brain each labelled query at each threshold, and score the answers.

Queries are read from JSON Lines, a JSON array or CSV, however the file was saved.
"""

import ast
import contextlib
import csv
import io
import json
import os
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from statistics import fmean, harmonic_mean
from typing import Any, NamedTuple

from recollect_client._commands.output import short_id, show_result
from recollect_client._local.callers import Reader
from recollect_client._local.connections import Connection
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import counted, show_progress, warn
from recollect_client._shared.text import decode_text

_QUERY_NAMES = ("query", "question", "text")
_DELIMITERS = ",;\t|"
_LABEL_SEPARATOR = re.compile(r"[,;|\n]")
# Between JSON rows: commas, and comments that a person added.
_GAP = re.compile(r"(?:[\s,]|(?:#|//).*)*+")
_FENCED = re.compile(r"\A(\s*)```\w*(\n.*\n)```\s*\Z", re.DOTALL)
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?::\d+)?", re.IGNORECASE)
_SPREADSHEET_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

# The largest that the server takes, so that only the limit cuts a result.
_BUDGET_BYTES = 1_000_000
_SHOWN_CHARACTERS = 100


class Query(NamedTuple):
    line: int
    text: str
    # Empty for an off-topic query, which should return nothing.
    relevant: frozenset[str]


class _BadRow(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def read_queries(path: str) -> list[Query]:
    """Read the file's queries. Rows with the same query become one, with all their labels."""
    text = _read_text(path)
    is_json = text.startswith(("[", "{"), _skip_gap(text, 0))
    queries: dict[str, Query] = {}
    try:
        for query in _json_rows(text) if is_json else _csv_rows(text):
            first = queries.setdefault(query.text, query)
            if bool(first.relevant) != bool(query.relevant):
                raise _BadRow(
                    query.line, f"line {first.line} has the same query, and only one has labels."
                )
            queries[query.text] = first._replace(relevant=first.relevant | query.relevant)
    except _BadRow as error:
        raise RecollectError("file", f"{path}, {error}") from None
    if not queries:
        raise RecollectError("file", f"{path} holds no queries.")
    return list(queries.values())


def comparable(label: str) -> str:
    """Normalise a label. Case does not matter in an id, but does in a ref."""
    label = label.strip()
    return label.lower() if _ID.fullmatch(label) else label


def _read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise RecollectError("file", f"Cannot read {path}: {error.strerror}.") from error
    if data.startswith(_SPREADSHEET_STARTS):
        raise RecollectError("file", f"{path} is a workbook or an archive. Save it as CSV.")
    if (text := decode_text(data)) is None:
        raise RecollectError("file", f"{path} is not text. Save it as CSV or JSON.")
    # As copied from a chat or a wiki.
    return _FENCED.sub(r"\1\2", text.replace("\N{NO-BREAK SPACE}", " "))


def _json_rows(text: str) -> Iterator[Query]:
    """Decode row by row, in an array too, so that each row's line is known."""
    text = text.rstrip()
    position = _skip_gap(text, 0)
    if text[position] == "[":
        if not text.endswith("]"):
            raise _BadRow(text.count("\n") + 1, "the array must end with `]`.")
        text, position = text[:-1], position + 1
    decoder, line, counted_to = json.JSONDecoder(), 1, 0
    while (start := _skip_gap(text, position)) < len(text):
        line, counted_to = line + text.count("\n", counted_to, start), start
        try:
            row, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _BadRow(line, f"this row is not valid JSON ({error}).") from None
        fields = {_name(key): value for key, value in row.items()} if isinstance(row, dict) else {}
        if not (query_name := _query_name(list(fields))):
            raise _BadRow(line, 'a row must look like {"query": "…", "relevant": ["…"]}.')
        yield _query(line, fields[query_name], fields["relevant"])


def _skip_gap(text: str, position: int) -> int:
    return gap.end() if (gap := _GAP.match(text, position)) else position


def _csv_rows(text: str) -> Iterator[Query]:
    if not text.strip():
        return
    lines = io.StringIO(text).readlines()
    # A query may be a whole log.
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    header_line, delimiter, names = _find_header(lines)
    query_column, labels_column = names.index(_query_name(names)), names.index("relevant")
    rows = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = header_line + rows.line_num + 1
        try:
            cells = [cell.strip() for cell in next(rows)]
        except StopIteration:
            return
        except csv.Error as error:
            problem = f'a quote is out of place ({error}). Within quotes, write " as "".'
            raise _BadRow(line, problem) from None
        if not any(cells) or list(map(_name, cells)) == names:
            continue
        if any(cells[len(names) :]):
            problem = f"more cells than the header has. Put quotes around one with {delimiter!r}."
            raise _BadRow(line, problem)
        if len(cells) <= labels_column:
            warn(f"Line {line} has no `relevant` cell, so it counts as an off-topic query.")
        cells += [""] * len(names)
        yield _query(line, cells[query_column], _labels_in_cell(line, cells[labels_column]))


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """Return the header's line number, delimiter and names. A title may stand above it."""
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if query_name := _query_name(names := list(map(_name, cells))):
                if names.count(query_name) > 1 or names.count("relevant") > 1:
                    raise _BadRow(number, f"keep one `{query_name}` and one `relevant` column.")
                return number, delimiter, names
    raise _BadRow(1, "expected JSON, or a CSV header with the columns `query` and `relevant`.")


def _labels_in_cell(line: int, cell: str) -> Any:
    if not cell.startswith("["):
        return _LABEL_SEPARATOR.split(cell)
    # A data frame saves a list as Python spells it.
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError):
            return parse(cell)
    raise _BadRow(line, f'`relevant` starts a list, which must look like ["a", "b"]: {cell:.80}')


def _query(line: int, text: Any, relevant: Any) -> Query:
    if not isinstance(text, str) or not text.strip():
        raise _BadRow(line, "`query` must be a text, and not empty.")
    labels = relevant if isinstance(relevant, list) else [] if relevant is None else [relevant]
    if not all(type(label) in (str, int) for label in labels):
        raise _BadRow(line, f"`relevant` must list ids or refs, not {relevant!r:.80}.")
    return Query(line, text.strip(), frozenset(comparable(str(label)) for label in labels) - {""})


def _name(heading: str) -> str:
    return heading.strip().lower()


def _query_name(names: list[str]) -> str:
    """Return the name that the query goes by, or "" unless both required names are there."""
    return next((name for name in _QUERY_NAMES if name in names and "relevant" in names), "")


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
    # Refuse a bad --csv path before a long sweep, not after it.
    path = options.csv
    if path and (os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or ".")):
        raise RecollectError("usage", f"--csv takes a file in a folder that exists, not {path}.")
    if path and os.path.exists(path) and os.path.samefile(path, options.file):
        raise RecollectError("usage", f"--csv would overwrite the queries in {path}. Name another.")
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
    if path:
        _write_csv(report, path)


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
