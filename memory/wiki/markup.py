"""Render Markdown as HTML that is safe to show, and find the `[[links]]` in it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote

from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from memory.models.pages import slug_of

# A parenthesis after it makes an ordinary link, as in [[1]](https://…).
_WIKI_LINK = re.compile(r"\[\[([^\[\]|`\n]{1,200})(?:\|([^\[\]`\n]{0,200}))?\]\](?!\()")
# The sign touches both sides, unlike in "C# style" and "Issue #12".
_SECTION = re.compile(r"(|.*?\S)#([^\s#].*)")
_SAFE_ADDRESS = re.compile(r"(?i)https?://|mailto:|[^:/?#]*(?:[/?#]|$)")
_OWN_HOST = re.compile(r"/(?!/)")
# Of a long run, the last two are left, since they may open a wiki link.
_OPENINGS = re.compile(r"\[+(?=\[\[)|!?\[")
_MOST_INNER_BRACKETS = 5000
_MOST_FILLED_CELLS = 10_000

Resolver = Callable[[set[str]], Mapping[str, str]]


def to_html(text: str, brain_slug: str, resolve: Resolver, *, new_tab: bool = False) -> SafeString:
    """Render a page. `resolve` maps the slugs that name a page to that page's present slug."""
    tokens = _parse(text)
    known = resolve(_linked_slugs(tokens))
    for link in _inline(tokens, "wiki_link"):
        link.attrs.update(_link_attributes(link, brain_slug, known))
    if new_tab:
        for link in _inline(tokens, "wiki_link", "link_open", "image"):
            if not str(link.attrs.get("href")).startswith("#"):
                link.attrs["target"] = "_blank"
    # An image inside a link cannot become a link, since links do not nest.
    depth = 0
    for token in _inline(tokens, "link_open", "link_close", "image"):
        depth += token.nesting
        token.meta["in_link"] = depth > 0
    _prepare_headings(tokens)
    _resolve_fragments(tokens)
    _prepare_tables(tokens)
    return SafeString(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def linked_slugs(text: str) -> set[str]:
    return _linked_slugs(_parse(text))


def anchor_at(text: str, line: int) -> str | None:
    """Return the id of the heading whose section holds this line, counted from 1."""
    tokens = _parse(text)
    _prepare_headings(tokens)
    above = [h for h in _headings(tokens) if h.level == 0 and h.map and h.map[0] < line]
    return str(above[-1].attrs["id"]) if above else None


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return bool(_SAFE_ADDRESS.match(url))


class _Renderer(RendererHTML):
    def wiki_link(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        return format_html("<a{}>{}</a>", SafeString(self.renderAttrs(token)), token.content)

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """Render another host's image as a link, or that host would learn who reads the page."""
        token = tokens[idx]
        address = str(token.attrs["src"])
        if _OWN_HOST.match(address):
            return super().image(tokens, idx, options, env)
        if token.meta.get("in_link"):
            return format_html("{}", token.content or address)
        token.attrs.pop("alt", None)
        token.attrs["href"] = token.attrs.pop("src")
        attributes = SafeString(self.renderAttrs(token))
        return format_html("<a{}>{}</a>", attributes, token.content or address)

    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        # What scrolls must be within reach of the keyboard.
        return format_html('<pre tabindex="0"><code>{}</code></pre>\n', tokens[idx].content)

    code_block = fence


def _parse_wiki_link(state: StateInline, silent: bool) -> bool:
    found = _WIKI_LINK.match(state.src, state.pos, state.posMax)
    if not found or not (slug := slug_of(found[1])):
        return False
    if not silent:
        token = state.push("wiki_link", "a", 0)
        title = found[1].strip()
        parts = _SECTION.fullmatch(title)
        page, section = parts.groups() if parts else (title, "")
        token.meta = {"slug": slug, "page": page, "section": section}
        token.content = (found[2] or "").strip() or title
    state.pos = found.end()
    return True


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


def _make_parser(*rules: str) -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False}, renderer_cls=_Renderer).enable(list(rules))
    parser.inline.ruler.before("link", "wiki_link", _parse_wiki_link)
    parser.inline.ruler.before("link", "limit_brackets", _limit_brackets)
    return parser


_MARKDOWN = _make_parser("strikethrough", "table")
_WITHOUT_TABLES = _make_parser("strikethrough")


def _parse(text: str) -> list[Token]:
    """Parse Markdown, leaving tables as plain text if they would need too many empty cells.

    A short row is filled up to its table's width, so a few bytes can stand for many cells.
    """
    filled_in = width = 0
    for line in text.split("\n"):
        if "|" in line and not line.strip("|-: \t>"):
            width = max(width, line.count("|"))
        width = width if line.strip() else 0
        filled_in += max(0, width - line.count("|"))
    return (_MARKDOWN if filled_in <= _MOST_FILLED_CELLS else _WITHOUT_TABLES).parse(text)


def _inline(tokens: Sequence[Token], *types: str) -> Iterator[Token]:
    return (child for token in tokens for child in token.children or () if child.type in types)


def _headings(tokens: Sequence[Token]) -> Iterator[Token]:
    return (token for token in tokens if token.type == "heading_open")


def _linked_slugs(tokens: Sequence[Token]) -> set[str]:
    links = _inline(tokens, "wiki_link")
    slugs = {slug for link in links for slug in (link.meta["slug"], slug_of(link.meta["page"]))}
    return slugs - {""}


def _link_attributes(link: Token, brain_slug: str, known: Mapping[str, str]) -> dict[str, str]:
    page, fragment = link.meta["page"], quote(_anchor_of(link.meta["section"]))
    # A title may itself hold a "#", so the whole of it is tried first.
    if slug := known.get(link.meta["slug"]):
        return {"href": reverse("page", args=[brain_slug, slug])}
    if slug := known.get(slug_of(page)):
        return {"href": f"{reverse('page', args=[brain_slug, slug])}#{fragment}"}
    if not page:
        return {"href": f"#{fragment}"}
    address = reverse("new_page", args=[brain_slug], query={"title": page})
    return {"href": address, "class": "missing", "title": "This page does not exist yet"}


def _anchor_of(heading: str) -> str:
    """Return a heading's id. The prefix keeps it from clashing with the portal's own ids."""
    return f"h-{slug_of(heading)}"


def _resolve_fragments(tokens: Sequence[Token]) -> None:
    """Point links such as `#steps`, or GitHub's `#steps-1` for the second, at their headings."""
    ids = {str(heading.attrs["id"]) for heading in _headings(tokens)}
    for link in _inline(tokens, "link_open"):
        address, _, name = unquote(str(link.attrs["href"])).partition("#")
        if address or not name or name in ids:
            continue
        anchor = _anchor_of(name)
        if anchor not in ids and (repeat := re.fullmatch(r"(.+)-([0-9]{1,4})", anchor)):
            anchor = f"{repeat[1]}--{int(repeat[2]) + 1}"
        if anchor in ids:
            link.attrs["href"] = f"#{quote(anchor)}"


def _prepare_headings(tokens: Sequence[Token]) -> None:
    """Give each heading an id, and shift the highest to h2, since the title is the only h1."""
    headings = [(i, token) for i, token in enumerate(tokens) if token.type == "heading_open"]
    shift = 2 - min((int(token.tag[1]) for _, token in headings), default=2)
    seen: Counter[str] = Counter()
    for index, token in headings:
        token.tag = tokens[index + 2].tag = f"h{min(int(token.tag[1]) + shift, 6)}"
        anchor = _anchor_of(tokens[index + 1].content)
        seen[anchor] += 1
        token.attrs["id"] = anchor if seen[anchor] == 1 else f"{anchor}--{seen[anchor]}"


def _prepare_tables(tokens: Sequence[Token]) -> None:
    for token in tokens:
        if token.type == "table_open":
            token.attrs["tabindex"] = "0"
        # The Content-Security-Policy allows no style attribute.
        if alignment := token.attrs.pop("style", None):
            token.attrs["class"] = str(alignment).replace("text-align:", "align-")
