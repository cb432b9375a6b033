"""Find a literal string in rows, and replace it with a mark."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from operator import or_
from typing import Any

from django.db.models import F, Model, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import Regex
from django.utils.crypto import salted_hmac

from brains.core.schemas import RowT
from brains.erasure.fingerprints import cases_of, strings_in
from brains.erasure.tables import tables

MARK = "[erased]"
# A shorter string would be found in the end of one line and the start of the next by chance.
_MIN_TO_SPAN_LINES = 8
_INVISIBLE = "\u00ad\u200b"
_NOISE = f" \t\r\n*~-\\{_INVISIBLE}"
_WORD = re.compile(r"[^\s\x00-\x1f\x7f\ud800-\udfff]+")
# White space, marks and control characters, as they are or as JSON escapes them.
_BETWEEN_WORDS = r"(?:[^0-9A-Za-z]|\\[a-z][0-9a-fA-F]*)*"
_JSON_ESCAPE = r"(?:\\*u[0-9a-fA-F]{4}){1,2}"
_LONGEST_LOOSE_PATTERN = 40


@lru_cache(maxsize=16)
def pattern_of(literal: str) -> re.Pattern[str]:
    """Return a pattern that finds the string in any case and with any white space.

    It also matches across a line break or a mark of emphasis, which a converted document may have
    in the middle of a key.
    """
    # Each gap is possessive and cannot take the character after it, so nothing backtracks.
    text, parts = " ".join(literal.split()), list[str]()
    for before, character in zip(f"\0{text}", text, strict=False):
        marks = re.escape("".join(mark for mark in f"*~{_INVISIBLE}" if mark != character))
        if before == " ":
            escaped = "" if character == "\\" else r"|\\[nrt]"
            parts.append(rf"[{marks}]*+(?:\s{escaped})(?:[\s{marks}]{escaped})*+")
        elif parts and character != " ":
            line_break = rf"|{'' if character == '-' else '-?'}[ \t]*+\n\s*+"
            parts.append(f"(?:[{marks}]{line_break * (len(text) >= _MIN_TO_SPAN_LINES)})*+")
        parts.append("" if character == " " else re.escape(character))
    return re.compile("".join(parts), re.IGNORECASE)


def redact_text(text: str, literal: str) -> str:
    return pattern_of(literal).sub(MARK, text)


def mask_glob(glob: str, literal: str) -> str:
    """Return a glob that matches the same names, and spells only the string's two ends."""

    def mask(found: re.Match[str]) -> str:
        return found[0][0] + re.sub(r"[^*/]", "?", found[0][1:-1]) + found[0][-1]

    return pattern_of(literal).sub(mask, glob)


def redact_name(name: str, literal: str) -> str:
    """Return a name that is still valid and unique, and the same wherever the old one stood."""
    if redact_text(name, literal) == name:
        return name
    return f"erased_{salted_hmac('erased name', name).hexdigest()[:8]}"


def redact_value(value: Any, literal: str, rewrite: Callable[[str, str], str] = redact_text) -> Any:
    """Rewrite each string in a value, which may be a list or JSON."""
    if isinstance(value, dict):
        return {
            rewrite(key, literal): redact_value(v, literal, rewrite) for key, v in value.items()
        }
    if isinstance(value, list):
        return [redact_value(item, literal, rewrite) for item in value]
    changed = value if value is None else rewrite(str(value), literal)
    return value if changed == str(value) else changed


def may_contain(text: Any, literal: str) -> Q:
    """Return a condition that is true of every text with the string, and of few others."""
    return Q(Regex(text, _loose_pattern_of(literal)))


@lru_cache(maxsize=16)
def _loose_pattern_of(literal: str) -> str:
    """Return a pattern for PostgreSQL: the start of the string, with any noise in between."""
    bare = (word.translate(dict.fromkeys(map(ord, _NOISE))) for word in _WORD.findall(literal))
    words = " ".join(filter(None, bare))[:_LONGEST_LOOSE_PATTERN].split()
    noise = f"[{re.escape(_NOISE)}]*"
    return _BETWEEN_WORDS.join(noise.join(map(_any_spelling_of, word)) for word in words)


def _any_spelling_of(character: str) -> str:
    # Each case is spelled out, since the database may fold only that of ASCII.
    spellings = [re.escape(each) for each in cases_of(character)]
    if not character.isascii():
        spellings.append(_JSON_ESCAPE)
    return f"(?:{'|'.join(spellings)})"


def rows_containing(rows: QuerySet[RowT], literal: str, *fields: str) -> Iterator[RowT]:
    """Yield the rows that hold the string in these fields, or else in any that is erased."""
    fields = fields or tuple(tables()[rows.model].erased.split())
    likely = reduce(or_, (may_contain(Cast(F(name), TextField()), literal) for name in fields))
    for row in rows.filter(likely).iterator(200):
        if any(matches_in(row, literal, *fields)):
            yield row


def matches_in(row: Model, literal: str, *fields: str) -> Iterator[re.Match[str]]:
    for text in strings_in([getattr(row, name) for name in fields]):
        yield from pattern_of(literal).finditer(text)


def redact_rows(
    rows: QuerySet[RowT],
    literal: str,
    *fields: str,
    rewrite: Callable[[str, str], str] = redact_text,
) -> list[RowT]:
    """Replace the string in these fields, or else in all that are erased. Return the rows."""
    fields = fields or tuple(tables()[rows.model].erased.split())
    changed = list(rows_containing(rows, literal, *fields))
    for row in changed:
        for name in fields:
            value = redact_value(getattr(row, name), literal, rewrite)
            setattr(row, name, _truncate(value, row._meta.get_field(name)))
        row.save(update_fields=fields)
    return changed


def delete_containing(rows: QuerySet[RowT], literal: str, *fields: str) -> list[RowT]:
    found = list(rows_containing(rows, literal, *fields))
    rows.model._base_manager.filter(pk__in=[row.pk for row in found]).delete()
    return found


def _truncate(value: Any, field: Any) -> Any:
    """Cut a value to its field's length, since the mark may be longer than what it replaces."""
    if items := getattr(field, "base_field", None):
        return [item[: items.max_length] for item in value]
    return value[: field.max_length] if isinstance(value, str) else value
