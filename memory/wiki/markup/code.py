"""Code blocks, highlighted by Pygments, each with a button that copies it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_all_lexers, get_lexer_by_name

# Some lexers take quadratic time, so longer code is shown without colours.
LONGEST_HIGHLIGHTED = 10_000
_HIGHLIGHTED_IN_ALL = 50_000
_FORMATTER: "HtmlFormatter[str]" = HtmlFormatter(nowrap=True)


def plugin(parser: MarkdownIt) -> None:
    parser.add_render_rule("fence", _render_block)
    parser.add_render_rule("code_block", _render_block)


def code_block(code: str, language: str = "") -> SafeString:
    html = (
        highlight(code, get_lexer_by_name(language, stripnl=False), _FORMATTER)
        if language
        else escape(code)
    )
    # Without its last line break, a copied command does not run as soon as it is pasted.
    return format_html(
        '<div class="code-block"><pre tabindex="0"><code>{}</code></pre>'
        '<button type="button" data-copy>Copy</button></div>\n',
        SafeString(html.removesuffix("\n")),
    )


def _render_block(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: Any, env: Any
) -> str:
    code, language = tokens[index].content, next(iter(tokens[index].info.lower().split()), "")
    highlighted = env.get("highlighted", 0) + len(code)
    is_short = len(code) <= LONGEST_HIGHLIGHTED and highlighted <= _HIGHLIGHTED_IN_ALL
    if not (is_short and language in _languages()):
        return code_block(code)
    env["highlighted"] = highlighted
    return code_block(code, language)


@cache
def _languages() -> frozenset[str]:
    """Return the known names. For any other, Pygments would search every installed package."""
    return frozenset(name for _, names, _, _ in get_all_lexers(plugins=False) for name in names)
