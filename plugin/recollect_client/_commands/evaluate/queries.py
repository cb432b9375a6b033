"""Reads labelled queries from JSON Lines, a JSON array or CSV, however the file was saved."""

import ast
import contextlib
import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import warn
from recollect_client._shared.text import decode_text

_QUERY_NAMES = ("query", "question", "text")
_DELIMITERS = ",;\t|"
_LABEL_SEPARATOR = re.compile(r"[,;|\n]")
# Between JSON rows: commas, and comments that a person added.
_GAP = re.compile(r"(?:[\s,]|(?:#|//).*)*+")
_FENCED = re.compile(r"\A(\s*)```\w*(\n.*\n)```\s*\Z", re.DOTALL)
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?::\d+)?", re.IGNORECASE)
_SPREADSHEET_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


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
