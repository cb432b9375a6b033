"""Front matter: the YAML at the top of a page, shown as a list of its fields."""

import re
from collections.abc import Sequence
from textwrap import dedent
from typing import Any

import yaml
from django.utils.html import format_html, format_html_join
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from mdit_py_plugins.front_matter import front_matter_plugin

from brains.core.yaml_safety import BAD_YAML, has_alias
from memory.wiki.markup.code import code_block
from recollect_client._shared.text import clean_text

_OPENING = re.compile(r"(-{3,})[ \t]*\n(?:[ \t]*(?:#.*)?\n)*+(?P<field>[^\n:]{1,100}:\s)?")
_LONGEST_READ = 4000


def plugin(parser: MarkdownIt) -> None:
    parser.use(front_matter_plugin).add_render_rule("front_matter", _render)


def disambiguate(text: str) -> str:
    """Respell opening dashes that no field follows, which are a rule, and not front matter."""
    opening = _OPENING.match(text)
    if opening and not opening["field"]:
        return "***" + text[opening.end(1) :]
    # The plugin would also take a line such as "--- Notes" for an opening.
    return f" {text}" if not opening and text.startswith("---") else text


def _render(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: Any, env: Any
) -> str:
    source = tokens[index].content
    if not (fields := _fields_in(source)):
        return code_block(source)
    rows = ((_show(key, source), _show(value, source)) for key, value in fields)
    items = format_html_join("", "<dt>{}</dt><dd>{}</dd>", rows)
    return format_html('<dl class="front-matter">{}</dl>\n', items)


def _fields_in(source: str) -> list[tuple[yaml.Node, yaml.Node]]:
    """Return the fields as nodes, whose values stay as they are written. Bad YAML has none."""
    if len(source) > _LONGEST_READ:
        return []
    try:
        if has_alias(source):
            return []
        document = yaml.compose(source, yaml.BaseLoader)
    except BAD_YAML:
        return []
    return document.value if isinstance(document, yaml.MappingNode) else []


def _show(node: yaml.Node, source: str) -> str:
    if isinstance(node, yaml.ScalarNode):
        return clean_text(node.value)
    if all(isinstance(item, yaml.ScalarNode) for item in node.value):
        return format_html_join(
            " ", '<span class="badge">{}</span>', ([_show(item, source)] for item in node.value)
        )
    written = " " * node.start_mark.column + source[node.start_mark.index : node.end_mark.index]
    return format_html("<code>{}</code>", dedent(written).strip())
