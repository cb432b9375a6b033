"""Turn a file or a text into passages, without its secrets and with its line or page numbers."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate, groupby

from brains.core.diffs import LineMatcher
from brains.core.schemas import scrub_written
from memory.documents.extraction import Extracted, Page, Style, Unreadable, extract
from memory.documents.splitting import split_document
from memory.models import Passage
from recollect_client._shared.redaction.scrubbing import scrub_settings
from recollect_client._shared.text import clean_text

# Beyond this, finding which lines a removed block held would take too long.
_MOST_LINES_ALIGNED = 100_000


def read_file(
    filename: str, data: bytes, encoding: str | None = None
) -> tuple[list[Passage], list[str]]:
    """Return a file's unsaved passages, and warnings about how it was read."""
    document = extract(filename, data, encoding)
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
