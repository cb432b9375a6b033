"""Render a page's Markdown as HTML that is safe to show, and find what it refers to.

Each kind of markup is a markdown-it plugin, and `parser` lists them. To add one, write a plugin.
Its render rules find the `Context` in `env["context"]`, so whatever they need from the database
becomes a field of that, which `memory.wiki.selectors` fills in.
"""

from typing import NamedTuple

from django.utils.safestring import SafeString

from memory.wiki.markup import headings, links
from memory.wiki.markup.context import Context, File
from memory.wiki.markup.headings import Heading, heading_at
from memory.wiki.markup.parser import parse, to_html
from memory.wiki.markup.tasks import TaskLines

__all__ = [
    "Context",
    "File",
    "Rendered",
    "files_named_in",
    "heading_at",
    "headings_in",
    "links_in",
    "render",
    "tasks_in",
]


class Rendered(NamedTuple):
    html: SafeString
    headings: list[Heading]


def render(text: str, context: Context) -> Rendered:
    tokens = parse(text)
    links.resolve(tokens, context)
    return Rendered(to_html(tokens, context), headings.outline(tokens))


def links_in(text: str) -> set[str]:
    """Return the target of each `[[link]]` to another page, as it is written."""
    return links.page_links(parse(text))


def files_named_in(text: str) -> set[str]:
    """Return the key of each name in an image or a link that could be an attachment's."""
    return links.file_keys(parse(text))


def headings_in(text: str) -> list[Heading]:
    return headings.outline(parse(text))


def tasks_in(text: str) -> TaskLines:
    return TaskLines(text, parse(text))
