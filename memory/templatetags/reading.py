"""Template filters that shorten and mark users' text, which stays escaped."""

import re
from collections.abc import Iterable, Mapping

from django import template
from django.utils.html import format_html_join
from django.utils.safestring import SafeString, mark_safe

from brains.templatetags.portal import with_code
from memory.language.terms import UNSPACED, terms_of
from memory.recall.schemas import Item, Sentence

register = template.Library()

_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f])+")
# Unicode's noncharacters carry the marks through escaping. Any in the text are removed first.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_MARKUP = re.compile(r"^#{1,6} |^[|: -]+$|^\| | \|$|\[\[|\]\]|\*\*", re.MULTILINE)
_LEAD = 80
_QUERY_CHARACTERS = 2000


@register.filter
def highlight(text: str, query: str) -> SafeString:
    """Mark each word that has a stem in common with the query."""
    terms = set(terms_of(query[:_QUERY_CHARACTERS]))
    marked = _WORD.sub(
        lambda word: word[0] if terms.isdisjoint(terms_of(word[0])) else _OPEN + word[0] + _CLOSE,
        text.replace(_OPEN, "").replace(_CLOSE, ""),
    )
    html = with_code(marked.replace(_CLOSE + _OPEN, ""))
    return mark_safe(html.replace(_OPEN, "<mark>").replace(_CLOSE, "</mark>"))


@register.filter
def is_wiki_page(item: Item) -> bool:
    return "/wiki/cited/" in item.url


@register.filter
def brain_name(item: Item, names: Mapping[str, str]) -> str:
    return names.get(item.brain, item.brain)


@register.filter
def without_markup(item: Item) -> str:
    """Return a result's text without Markdown's headings and rules, which are noise there."""
    is_markdown = is_wiki_page(item) or (item.path or item.title or "").endswith(".md")
    return _MARKUP.sub("", item.text) if is_markdown else item.text


@register.filter
def from_first_match(text: str, query: str) -> str:
    """Cut a text to begin shortly before its first match, since a result shows few lines."""
    terms = set(terms_of(query[:_QUERY_CHARACTERS]))
    first = next((w.start() for w in _WORD.finditer(text) if terms & set(terms_of(w[0]))), 0)
    if first <= 2 * _LEAD:
        return text
    start = max(text.find(" ", first - _LEAD, first) + 1, first - _LEAD)
    # Begin outside a code span, or every later backtick would pair with the wrong one.
    if text.count("`", 0, start) % 2:
        start = text.rfind("`", 0, start)
    return "…" + text[start:]


@register.filter
def quotes_from(answer: Iterable[Sentence], number: int) -> list[str]:
    return [c.quote for sentence in answer for c in sentence.citations if c.evidence == number]


@register.filter
def mark_quotes(text: str, quotes: Iterable[str]) -> SafeString:
    parts, position = [], 0
    for start, end in sorted((at, at + len(q)) for q in quotes if (at := text.find(q)) >= 0):
        if end > position:
            parts.append((text[position:start], text[max(start, position) : end]))
            position = end
    marked = format_html_join("", "{}<mark>{}</mark>", parts)
    return format_html_join("", "{}{}", [(marked, text[position:])])
