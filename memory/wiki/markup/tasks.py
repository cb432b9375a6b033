"""Task lists: items that begin with `[ ]` or `[x]`, and the lines that hold them."""

import re
from collections.abc import Sequence
from typing import Any

from django.forms.utils import flatatt
from django.utils.html import format_html
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from memory.wiki.markup.tokens import plain_text

# Only marks of quotes and lists can precede it, so the first on a task's line is the task's.
_BOX = re.compile(r"\[[ xX]\]")
_LABEL_CHARACTERS = 200


def plugin(parser: MarkdownIt) -> None:
    parser.options["tasklists"] = True
    parser.add_render_rule("list_item_open", _render_item)


class TaskLines:
    """A text's lines, and the indexes of those that begin a task."""

    def __init__(self, text: str, tokens: Sequence[Token]) -> None:
        self._lines = text.split("\n")
        self.indexes = {token.map[0] for token in tokens if token.map and "checked" in token.meta}

    def unticked(self) -> list[str]:
        """Return the lines with every box empty, so that ticks do not count as differences."""
        return [
            _BOX.sub("[ ]", line, count=1) if index in self.indexes else line
            for index, line in enumerate(self._lines)
        ]

    def text_with(self, index: int, *, done: bool) -> str:
        line = _BOX.sub("[x]" if done else "[ ]", self._lines[index], count=1)
        return "\n".join([*self._lines[:index], line, *self._lines[index + 1 :]])


def _render_item(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: Any, env: Any
) -> str:
    """Open a list item. A task's box gets its line, and a label for screen readers."""
    token, opening = tokens[index], renderer.renderToken(tokens, index, options, env)
    if "checked" not in token.meta or not token.map:
        return opening
    words = "".join(plain_text(each) for each in tokens[index + 1 : index + 3])
    attributes = {
        "aria-label": words[:_LABEL_CHARACTERS] or "Task",
        "data-line": token.map[0] + 1,
        "checked": token.meta["checked"],
        "disabled": not env["context"].can_tick,
    }
    return opening + format_html('<input type="checkbox"{} />', flatatt(attributes))
