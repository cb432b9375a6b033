"""Callouts: quotes that begin with `[!note]`, as GitHub and Obsidian write them."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

# Obsidian adds a title, and a sign for one that folds: `+` starts open, and `-` closed.
_MARKER = re.compile(
    r"\[!(?P<kind>[\w-]{1,40})(?:\|[^\]\n]*)?\](?P<fold>[+-]?)(?![(\[])(?P<title>.*)\n?"
)
_KINDS = {
    "tip": "tip hint success check done",
    "important": "important example question help faq",
    "warning": "warning attention",
    "caution": "caution danger error failure fail missing bug",
}
_TONES = {kind: tone for tone, kinds in _KINDS.items() for kind in kinds.split()}


def plugin(parser: MarkdownIt) -> None:
    parser.core.ruler.before("inline", "callouts", _find_callouts)


def _find_callouts(state: StateCore) -> None:
    tokens: list[Token] = []
    quotes: list[Token] = []
    for token in state.tokens:
        tokens.append(token)
        if token.type == "blockquote_open":
            quotes.append(token)
        elif token.type == "blockquote_close":
            token.tag = quotes.pop().tag
        elif token.type == "paragraph_close" and quotes and tokens[-4] is quotes[-1]:
            tokens[-3:] = _open_callout(quotes[-1], tokens[-3:])
    state.tokens = tokens


def _open_callout(quote: Token, paragraph: list[Token]) -> list[Token]:
    """Make a quote a callout if its first paragraph says so. Return that paragraph's new tokens."""
    inline = paragraph[1]
    if not (marker := _MARKER.match(inline.content)):
        return paragraph
    kind = marker["kind"].lower()
    quote.tag, tag = ("details", "summary") if marker["fold"] else ("div", "p")
    quote.attrs["class"] = f"callout {_TONES.get(kind, 'note')}"
    if marker["fold"] == "+":
        quote.attrs["open"] = ""
    words = marker["title"].strip() or kind.capitalize()
    title = [
        Token("callout_title_open", tag, 1, attrs={"class": "callout-title"}, block=True),
        Token("inline", "", 0, content=words, children=[]),
        Token("callout_title_close", tag, -1, block=True),
    ]
    inline.content = inline.content[marker.end() :].lstrip()
    return [*title, *paragraph] if inline.content else title
