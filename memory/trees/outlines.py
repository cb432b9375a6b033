"""A source file's outline as passages: one line for each symbol, ending in its line number."""

import re

from memory.models import Passage
from memory.trees.schemas import OutlineInput, SymbolInput

# A bare name would match too easily on its own, so symbols come in runs of about this length.
_PASSAGE_CHARACTERS = 700
_PLACE = re.compile(r" \(line (\d+)\)$")


def passages_of_outline(outline: OutlineInput) -> list[Passage]:
    passages = [_begin(outline.summary, 1)] if outline.summary else []
    # Among the longer text of functions, a constant's few words would be lost.
    values = [each for each in outline.symbols if each.kind == "constant" and "=" in each.signature]
    others = [
        each for each in outline.symbols if each.kind != "constant" or "=" not in each.signature
    ]
    if not values:
        return _add(passages, others)
    return _add(passages, values) + _add([], others)


def _add(passages: list[Passage], symbols: list[SymbolInput]) -> list[Passage]:
    for symbol in symbols:
        text = _describe(symbol)
        if passages and len(passages[-1].text) + len(text) < _PASSAGE_CHARACTERS:
            passages[-1].text += f"\n{text}"
        else:
            passages.append(_begin(text, symbol.line, symbol.name.rpartition(".")[0]))
    return passages


def line_of(described: str) -> int | None:
    place = _PLACE.search(described)
    return int(place[1]) if place else None


def _begin(text: str, line: int, heading: str = "") -> Passage:
    return Passage(kind=Passage.Kind.OUTLINE, text=text, line=line, heading=heading)


def _describe(symbol: SymbolInput) -> str:
    parts = filter(None, (symbol.signature or symbol.name, symbol.summary))
    return f"{'    ' * ('.' in symbol.name)}{': '.join(parts)} (line {symbol.line})"
