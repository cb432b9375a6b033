"""Turn a file or a text into passages, without its secrets and with its line or page numbers.

Each passage is small enough to embed and to quote whole.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate, groupby
from typing import NamedTuple

from brains.core.diffs import LineMatcher
from brains.core.schemas import scrub_written
from memory.documents.extraction import Extracted, Page, Style, Unreadable, extract
from memory.language.terms import DEFINITION
from memory.models import Passage
from recollect_client._shared.redaction.scrubbing import scrub_settings
from recollect_client._shared.text import clean_text

# Beyond this, finding which lines a removed block held would take too long.
_MOST_LINES_ALIGNED = 100_000
PASSAGE_CHARACTERS = 1200
_HEADING_CHARACTERS = 300

_HEADING = re.compile(r"(#{1,6}) +(\S.*)")
_UNDERLINE = re.compile(r"([=~^*-])\1{2,}\s*")
_FENCE = re.compile(r" {0,3}(?:```|~~~)")
_FRONT_MATTER = re.compile(r"---\n.*?\n---\n", re.DOTALL)
# Where a long section may be cut, best first.
_PROSE_BREAKS = [re.compile(mark) for mark in (r"\n\n", r"\n", r"\. |。", " ")]
_CODE_BREAKS = [re.compile(r"\n\n(?=\S)"), re.compile(r"\n\n(?=(?: {1,4}|\t)\S)"), *_PROSE_BREAKS]
# A table or list of TOML or INI, a key that opens a block of YAML or JSON, or a target of make.
_SECTION = re.compile(
    r"\[+(?P<table>[^\]\n]+)\]+\s*$"
    r"""|(?P<indent> {0,4}|\t)["']?(?P<key>[\w.@/-]+)["']?: *[\[{]?\s*$"""
    r"|(?P<list>[\w-]+) *= *\["
    r"|(?P<target>\w[\w./-]*)(?: [^:\n]*)?:(?!=)"
)
# Shorter sections of settings share a passage, since a few words alone match too easily.
_SECTION_CHARACTERS = 120

# Added to the headings of settings: a file says `mypy`, but people ask for the type checker.
_TOOLS = {
    "linter": "ruff flake8 pylint eslint biome oxlint clippy golangci rubocop shellcheck",
    "formatter": "ruff-format black isort prettier biome rustfmt gofmt gofumpt",
    "type checker": "mypy pyright tsc",
    "test runner": "pytest unittest jest vitest mocha ava rspec phpunit junit nextest",
    "documentation": "sphinx-build mkdocs typedoc docusaurus",
    "dependency versions": "dependencies devDependencies require install_requires",
    "licence": "license",
    "supported versions": "requires-python python_requires engines rust-version",
}
_TOPICS = {
    topic: re.compile(rf"(?i)\b(?:{'|'.join(tools.split())})\b") for topic, tools in _TOOLS.items()
}


def read_file(
    filename: str, data: bytes, encoding: str | None = None
) -> tuple[list[Passage], list[str]]:
    """Return a file's unsaved passages, and warnings about how it was read."""
    return read_document(extract(filename, data, encoding))


def read_document(document: Extracted) -> tuple[list[Passage], list[str]]:
    if not (passages := _passages(document)):
        raise Unreadable("It has no text: it is blank, or all of it is private.")
    blank = [str(page.number) for page in document.pages if not page.text.strip()]
    warning = f"These pages have no text, as when they are scanned: {', '.join(blank[:20])}."
    return passages, [*document.warnings, *([warning] if blank else [])]


def passages_of_text(text: str) -> list[Passage]:
    return _passages(Extracted([Page(text)], Style.PROSE, keeps_lines=True))


def normalise_newlines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _passages(document: Extracted) -> list[Passage]:
    is_code = document.style in (Style.CODE, Style.SETTINGS)
    kind = Passage.Kind.CODE if is_code else Passage.Kind.TEXT
    pages = [clean_text(normalise_newlines(page.text)) for page in document.pages]
    # As one text, because a key or a private span may cross a page break.
    original = "\n".join(pages)
    text = scrub_written(original)
    if document.style is Style.SETTINGS:
        text = scrub_settings(text)
    original_line = _line_finder(original, text)
    last_lines = list(accumulate(page.count("\n") + 1 for page in pages))
    by_page = groupby(
        enumerate(text.split("\n"), 1),
        lambda row: bisect_left(last_lines, original_line(row[0]), hi=len(pages) - 1),
    )
    return [
        Passage(
            kind=kind,
            text=piece.text,
            heading=piece.heading,
            line=original_line(piece.line) if document.keeps_lines else None,
            page=document.pages[index].number,
        )
        for index, rows in by_page
        for piece in split_document("\n".join(line for _, line in rows), document.style)
    ]


def _line_finder(original: str, scrubbed: str) -> Callable[[int], int]:
    """Return a function from a line number in the scrubbed text to that in the original."""
    before, after = original.split("\n"), scrubbed.split("\n")
    if len(before) == len(after) or len(before) > _MOST_LINES_ALIGNED:
        return lambda line: line
    blocks = LineMatcher(before, after).get_opcodes()
    starts = [start for _, _, _, start, _ in blocks]

    def original_line(line: int) -> int:
        _, old_start, _, new_start, _ = blocks[bisect_left(starts, line) - 1]
        return int(line + old_start - new_start)

    return original_line


class Piece(NamedTuple):
    text: str
    line: int
    heading: str


def split_document(text: str, style: Style = Style.PROSE) -> Iterator[Piece]:
    line = 1
    for heading, piece in _SPLITTERS[style](text):
        if body := piece.strip():
            blank_lines = piece.count("\n", 0, piece.index(body[0]))
            trimmed = piece.split("\n", blank_lines)[-1].rstrip()
            yield Piece(trimmed, line + blank_lines, heading[-_HEADING_CHARACTERS:])
        line += piece.count("\n")


class _Breadcrumbs:
    """The headings or definitions that enclose the current line."""

    def __init__(self) -> None:
        self._steps: list[tuple[int, str]] = []

    def enter(self, level: int, name: str) -> None:
        self._steps = [*self._above(level), (level, name)]

    def describe(self, level: float = float("inf")) -> str:
        return " > ".join(name for _, name in self._above(level))

    def _above(self, level: float) -> list[tuple[int, str]]:
        return [step for step in self._steps if step[0] < level]


def _split_prose(text: str) -> Iterator[tuple[str, str]]:
    """Split before each heading. A heading with no text of its own joins the next."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    crumbs, start, body_from = _Breadcrumbs(), 0, 0
    for number, size, level, name in [*_headings(text, lines), (len(lines), 0, 0, "")]:
        if not size or "".join(lines[body_from:number]).strip():
            section = "".join(lines[start:number])
            for piece in _within_size(section, _PROSE_BREAKS):
                yield crumbs.describe(), piece
            start = number
        crumbs.enter(level, name)
        body_from = number + size


def _headings(text: str, lines: list[str]) -> Iterator[tuple[int, int, int, str]]:
    """Yield each heading's line, height, level and name. Underlines rank by first appearance."""
    front_matter = _FRONT_MATTER.match(text)
    skipped = front_matter[0].count("\n") if front_matter else 0
    underlines: list[str] = []
    in_fence = False
    for number in range(skipped, len(lines)):
        line, before = lines[number], lines[number - 1].strip() if number > skipped else ""
        is_underline = not in_fence and _UNDERLINE.fullmatch(line) and 0 < len(before) < 100
        if is_underline and _stands_alone(lines, number - 1) and len(line) > min(len(before), 3):
            underlines += {line[0]} - set(underlines)
            yield number - 1, 2, underlines.index(line[0]) + 1, before
        elif _FENCE.match(line):
            in_fence = not in_fence
        elif not in_fence and (heading := _HEADING.match(line)):
            yield number, 1, len(heading[1]), heading[2].rstrip("# ")


def _stands_alone(lines: list[str], number: int) -> bool:
    above = lines[number - 1] if number else "\n"
    is_text = lines[number][0].isalnum()
    return is_text and (above.isspace() or bool(_UNDERLINE.fullmatch(above)))


def _split_code(text: str) -> Iterator[tuple[str, str]]:
    crumbs = _Breadcrumbs()
    for piece in _within_size(text, _CODE_BREAKS):
        body = piece.lstrip("\n")
        yield crumbs.describe(len(body) - len(body.lstrip(" \t"))), piece
        for definition in filter(None, map(DEFINITION.match, piece.split("\n"))):
            crumbs.enter(len(definition[1]), definition[2])


def _split_settings(text: str) -> Iterator[tuple[str, str]]:
    for heading, section in _sections(text):
        for piece in _within_size(section, _PROSE_BREAKS):
            topics = (topic for topic, pattern in _TOPICS.items() if pattern.search(piece))
            yield ", ".join(filter(None, [heading, *topics])), piece


def _sections(text: str) -> Iterator[tuple[str, str]]:
    """Split before each section, which keeps the comments above it."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    crumbs, heading, start = _Breadcrumbs(), "", 0
    for number, line in enumerate(lines):
        if not (section := _SECTION.match(line)):
            continue
        level, end = len(section["indent"] or "") + bool(section["list"]), number
        while end > start and lines[end - 1].lstrip().startswith(("#", ".PHONY")):
            end -= 1
        crumbs.enter(level, section[str(section.lastgroup)])
        if len(above := "".join(lines[start:end])) >= _SECTION_CHARACTERS:
            yield heading, above
            heading, start = crumbs.describe(), end
    yield heading, "".join(lines[start:])


def _split_table(text: str) -> Iterator[tuple[str, str]]:
    """Split between rows, with the column names as the heading.

    They are in the first wide row, since a title above them is narrower.
    """
    rows = text.split("\n", 10)[:10]
    widths = [len(re.findall(r"[^,;\t\s][^,;\t]*", row)) for row in rows]
    wide = (row for row, width in zip(rows, widths, strict=True) if width >= 0.6 * max(widths))
    columns = next(wide)[:_HEADING_CHARACTERS]
    for number, piece in enumerate(_within_size(text, _PROSE_BREAKS[1:])):
        yield columns if number else "", piece


def _within_size(section: str, breaks: list[re.Pattern[str]]) -> Iterator[str]:
    """Cut a section to size, each time at the best kind of break that is in reach."""
    start = 0
    while len(section) - start > PASSAGE_CHARACTERS:
        earliest, latest = start + PASSAGE_CHARACTERS // 3, start + PASSAGE_CHARACTERS
        cuts = ([cut.end() for cut in mark.finditer(section, earliest, latest)] for mark in breaks)
        end = next(filter(None, cuts), [latest])[-1]
        yield section[start:end]
        start = end
    yield section[start:]


_SPLITTERS = {
    Style.PROSE: _split_prose,
    Style.CODE: _split_code,
    Style.TABLE: _split_table,
    Style.SETTINGS: _split_settings,
}
