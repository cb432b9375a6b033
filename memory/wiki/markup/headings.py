"""Headings: their ids, and the outline that a table of contents shows."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from memory.models.pages import slug_of
from memory.wiki.markup.tokens import plain_text


class Heading(NamedTuple):
    level: int
    text: str
    anchor: str
    line: int
    # What follows the `#` in a `[[link]]` to it.
    name: str


def plugin(parser: MarkdownIt) -> None:
    parser.core.ruler.push("prepare_headings", _prepare)


def anchor_of(heading: str) -> str:
    """Return a heading's id. The prefix keeps it from clashing with the portal's own ids."""
    return f"h-{slug_of(heading)}"


def anchors_in(tokens: Sequence[Token]) -> set[str]:
    return {str(token.attrs["id"]) for token in tokens if token.type == "heading_open"}


def outline(tokens: Sequence[Token]) -> list[Heading]:
    """Return the headings that begin a section, so not those in a quote or a list."""
    headings = []
    for token, inline in pairwise(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            text, slug = plain_text(inline), slug_of(inline.content)
            name = text if slug_of(text) == slug and set("[]|`").isdisjoint(text) else slug
            level, anchor = int(token.tag[1]) - 1, str(token.attrs["id"])
            headings.append(Heading(level, text, anchor, token.map[0] + 1, name))
    return headings


def heading_at(headings: Sequence[Heading], line: int) -> Heading | None:
    """Return the heading whose section holds this line, counted from 1."""
    return next((each for each in reversed(headings) if each.line <= line), None)


def _prepare(state: StateCore) -> None:
    """Give each heading an id, and shift the highest to h2, since the title is the only h1."""
    tokens = state.tokens
    headings = [(i, token) for i, token in enumerate(tokens) if token.type == "heading_open"]
    shift = 2 - min((int(token.tag[1]) for _, token in headings), default=2)
    seen: Counter[str] = Counter()
    for index, token in headings:
        token.tag = tokens[index + 2].tag = f"h{min(int(token.tag[1]) + shift, 6)}"
        anchor = anchor_of(tokens[index + 1].content)
        seen[anchor] += 1
        token.attrs["id"] = anchor if seen[anchor] == 1 else f"{anchor}--{seen[anchor]}"
