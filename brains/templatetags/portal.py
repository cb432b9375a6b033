"""Filters that every template has, without loading them."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.timesince import timesince

register = template.Library()

_PAGES = {"claim": "claim", "source": "source", "page": "page_history", "call": "call"}
_CODE_SPAN = re.compile(r"`` (.+?) ``|`([^`\n]+)`")


@register.filter
def ago(moment: datetime | None) -> str:
    """Render a relative time, with the exact one on hover."""
    if moment is None:
        return "never"
    age = timezone.now() - moment
    if abs(age) < timedelta(minutes=1):
        label = "just now"
    elif timedelta() < age < timedelta(days=30):
        label = f"{timesince(moment, depth=1)} ago"
    else:
        label = f"{moment.day} {moment:%b %Y}"
    exact = f"{moment:%Y-%m-%d %H:%M:%S %Z}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, label)


@register.filter
def with_code(text: str) -> SafeString:
    """Escape text, and render what is in `backticks` as code."""
    parts, position = [], 0
    for span in _CODE_SPAN.finditer(text):
        code = format_html("<code>{}</code>", span[1] or span[2])
        parts.append((text[position : span.start()], code))
        position = span.end()
    return format_html_join("", "{}{}", [*parts, (text[position:], "")])


@register.filter
def lines(text: str) -> list[str]:
    return text.split("\n")


@register.filter
def pairs(mapping: Mapping[str, object]) -> list[tuple[str, object]]:
    """Return a mapping's items. In a template, `mapping.items` would find a key "items" first."""
    return list(mapping.items())


@register.filter
def page_of(target: str, slug: str) -> str:
    """Return the URL of an audit event's target, or "" if it has no page."""
    kind, _, key = target.partition(":")
    return reverse(_PAGES[kind], args=[slug, key]) if kind in _PAGES else ""


@register.filter
def local(url: str) -> str:
    """Cut one of our absolute URLs to its path, which works under any of the server's names."""
    return "/" + url.split("/", 3)[3]
