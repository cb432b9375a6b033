"""Cutting a document into passages small enough to embed and to quote whole."""

import re
from collections.abc import Iterator
from typing import NamedTuple

PASSAGE_CHARACTERS = 1200

_HEADING = re.compile(r"#{1,6} \S")
_FENCE = re.compile(r" {0,3}(?:```|~~~)")
# Where a long section may be cut, best first.
_BREAKS = ("\n\n", "\n", ". ", "。", " ")


class Piece(NamedTuple):
    text: str
    line: int


def normalise_newlines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def split_document(text: str) -> Iterator[Piece]:
    line = 1
    for section in _sections(text):
        for piece in _within_size(section):
            if body := piece.strip():
                blank_lines = piece.count("\n", 0, piece.index(body[0]))
                yield Piece(piece.split("\n", blank_lines)[-1].rstrip(), line + blank_lines)
            line += piece.count("\n")


def _sections(text: str) -> Iterator[str]:
    """Split before each Markdown heading. A heading with no text of its own joins the next."""
    lines: list[str] = []
    has_body = in_fence = False
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        in_fence ^= bool(_FENCE.match(line))
        is_heading = not in_fence and bool(_HEADING.match(line))
        if is_heading and has_body:
            yield "".join(lines)
            lines, has_body = [], False
        lines.append(line)
        has_body |= not is_heading and not line.isspace()
    yield "".join(lines)


def _within_size(section: str) -> Iterator[str]:
    start = 0
    while len(section) - start > PASSAGE_CHARACTERS:
        earliest, latest = start + PASSAGE_CHARACTERS // 3, start + PASSAGE_CHARACTERS
        cuts = ((section.rfind(mark, earliest, latest), len(mark)) for mark in _BREAKS)
        end = next((at + size for at, size in cuts if at >= 0), latest)
        yield section[start:end]
        start = end
    yield section[start:]
