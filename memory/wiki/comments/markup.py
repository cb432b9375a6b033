"""A comment's Markdown: a page's links and code, and `@mentions`, but no headings or tables."""

import re
from collections.abc import Container, Sequence
from typing import Any

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.gfm_autolink import gfm_autolink_plugin

from memory.wiki.markup import Context, code, links
from memory.wiki.markup.parser import SafeParser, limit_references
from memory.wiki.markup.tokens import inline_tokens

# A username may be an email address. A full stop after it ends the sentence.
_MENTION = re.compile(r"(?<![\w.@+/-])@([\w.@+-]{0,149}\w)")


def parse(text: str) -> list[Token]:
    return _MARKDOWN.parse(text)


def names_in(text: str) -> set[str]:
    """Return the names that are mentioned outside code, in lower case."""
    return {token.content.lower() for token in inline_tokens(parse(text), "mention")}


class Renderer:
    """Renders the comments of one page, which share one allowance of highlighted code."""

    def __init__(self, context: Context) -> None:
        self._env: dict[str, Any] = {"context": context}

    def render(self, tokens: Sequence[Token], mentioned: Container[str]) -> SafeString:
        """Render a comment. Only the names in `mentioned`, which is in lower case, are marked."""
        links.resolve(tokens, self._env["context"])
        self._env["mentioned"] = mentioned
        return SafeString(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, self._env))


def _parse_mention(state: StateInline, silent: bool) -> bool:
    if not (found := _MENTION.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("mention", "span", 0).content = found[1]
    state.pos = found.end()
    return True


def _render_mention(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: Any, env: Any
) -> str:
    name = tokens[index].content
    if name.lower() in env["mentioned"]:
        return format_html('<span class="mention">@{}</span>', name)
    return escape(f"@{name}")


def _make_parser() -> SafeParser:
    parser = SafeParser("commonmark", {"html": False, "breaks": True})
    parser.enable("strikethrough").disable(["heading", "lheading"])
    parser.use(code.plugin).use(gfm_autolink_plugin).use(links.plugin)
    parser.core.ruler.after("block", "limit_references", limit_references)
    parser.inline.ruler.before("text", "mention", _parse_mention)
    parser.add_render_rule("mention", _render_mention)
    return parser


_MARKDOWN = _make_parser()
