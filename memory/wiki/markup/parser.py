"""The wiki's Markdown: CommonMark without HTML, and the plugins that add to it."""

import re
from collections.abc import Sequence

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.gfm_autolink import gfm_autolink_plugin

from memory.wiki.markup import callouts, claim_lists, code, front_matter, headings, links, tasks
from memory.wiki.markup.context import Context

_PLUGINS = (
    callouts.plugin,
    claim_lists.plugin,
    code.plugin,
    front_matter.plugin,
    gfm_autolink_plugin,
    headings.plugin,
    links.plugin,
    tasks.plugin,
)

_SAFE_ADDRESS = re.compile(r"(?i)https?://|mailto:|[^:/?#]*(?:[/?#]|$)")
# Of a long run, the last two are left, since they may open a wiki link.
_OPENINGS = re.compile(r"\[+(?=\[\[)|!?\[")
_ENDLESS_FOOTNOTE = re.compile(r"\[\^[^ \n\]]{200}")
_MOST_INNER_BRACKETS = 5000
_MOST_FILLED_CELLS = 10_000
_HIGHEST_EXPANSION = 100


def parse(text: str) -> list[Token]:
    parser = _WITHOUT_COSTLY_PARTS if _is_costly(text) else _MARKDOWN
    return parser.parse(front_matter.disambiguate(text))


def to_html(tokens: Sequence[Token], context: Context) -> SafeString:
    return SafeString(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {"context": context}))


class SafeParser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return bool(_SAFE_ADDRESS.match(url))


def limit_references(state: StateCore) -> None:
    """Forget a link's definition if a copy at every `[` would make the text far longer."""
    longest = _HIGHEST_EXPANSION * len(state.src) // (state.src.count("[") or 1)
    state.env["references"] = {
        label: link
        for label, link in state.env.get("references", {}).items()
        if len(link["href"]) + len(link["title"]) <= longest
    }


def _make_parser() -> MarkdownIt:
    parser = SafeParser("commonmark", {"html": False}).enable("strikethrough")
    for plugin in _PLUGINS:
        parser.use(plugin)
    parser.inline.ruler.before("link", "limit_brackets", _limit_brackets)
    parser.core.ruler.after("block", "limit_references", limit_references)
    parser.core.ruler.push("prepare_tables", _prepare_tables)
    return parser


def _is_costly(text: str) -> bool:
    """Return whether the text's tables or footnotes would take far too long to parse.

    A short row is filled up to its table's width, so a few bytes can stand for many cells. And the
    end of a footnote's label is searched for anew at each `[^`.
    """
    filled_in = width = 0
    for line in text.split("\n"):
        if "|" in line and not line.strip("|-: \t>"):
            width = max(width, line.count("|"))
        width = width if line.strip() else 0
        filled_in += max(0, width - line.count("|"))
    return filled_in > _MOST_FILLED_CELLS or bool(_ENDLESS_FOOTNOTE.search(text))


def _limit_brackets(state: StateInline, silent: bool) -> bool:
    """Treat `[` as plain text, except in wiki links, once a text has nested too many.

    The parser searches for a label's end anew at each `[` inside it, which takes quadratic time.
    """
    if state.env.get("inner_brackets", 0) < _MOST_INNER_BRACKETS:
        if silent and state.src[state.pos] == "[":
            state.env["inner_brackets"] = state.env.get("inner_brackets", 0) + 1
        return False
    if not (found := _OPENINGS.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _prepare_tables(state: StateCore) -> None:
    for token in state.tokens:
        # What scrolls must be within reach of the keyboard.
        if token.type == "table_open":
            token.attrs["tabindex"] = "0"
        # The Content-Security-Policy allows no style attribute.
        if alignment := token.attrs.pop("style", None):
            token.attrs["class"] = str(alignment).replace("text-align:", "align-")


# Inline footnotes stay off, since `^[a-z]` is more often a regular expression.
_MARKDOWN = _make_parser().enable("table").use(footnote_plugin, inline=False)
_WITHOUT_COSTLY_PARTS = _make_parser()
