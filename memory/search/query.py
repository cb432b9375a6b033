"""Parse a query once into what each channel needs: terms, paths, texts to embed and a period."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from typing import NamedTuple

from django.db.models import TextChoices
from django.utils import timezone

from memory.language.errors import error_line
from memory.language.specifics import paths_in
from memory.language.terms import CHATTER, fold, joined, terms_of
from memory.search.index import folders_in
from recollect_client._shared.text import clip

_MOST_CHARACTERS = 300_000
# Up to here a query is one thought. A longer one is likely a request around something pasted.
_SHORT = 400
_EMBEDDED_CHARACTERS = 1000
_LITERAL_CHARACTERS = 200
_MOST_TOKENS = 4000
_MOST_PATHS = 30
_OUTER_LINES = 8
_NAME_IN_WORDS = re.compile(r"[^\W\d]+(?: [^\W\d]+){1,3}")
_LONG_TOKEN = re.compile(r"\S{200}")
_COUNTER = re.compile(r"(?:\d+[-:.,/TZ+]*){4,}|\W*\d{1,2}\W*")

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_DURING = r"(?:in|during|of|last|since|before|after|early|late|mid)[ -]"
# Most precise first. A month or year alone needs a word before it, or "may" and 2048 would count.
_CALENDAR = [
    re.compile(rf"\b{pattern}", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}-(?P<month>[01]\d)-{_DAY}",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"{_MONTH},? {_YEAR}",
        rf"{_DURING}{_MONTH}",
        rf"{_DURING}{_YEAR}",
    )
]
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30}
_RELATIVE = re.compile(
    r"\b(?:(?P<yesterday>yesterday)|(?:last|past|this) (?P<recent>week|month)"
    r"|(?P<count>\d{1,3}|a|one|two|three) (?P<unit>day|week|month)s? ago)\b",
    re.IGNORECASE,
)
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3}


class Channel(StrEnum):
    EXACT = "exact"
    KEYWORD = "keyword"
    SEMANTIC = "semantic"
    GRAPH = "graph"


class Cut(TextChoices):
    """Why a candidate is not in the answer."""

    UNRELATED = "unrelated", "Unrelated"
    OUTCLASSED = "outclassed", "Far below the best"
    ELSEWHERE = "elsewhere", "Holds in another folder"
    REPEATS = "repeats", "Repeats another"
    DELIVERED_BEFORE = "delivered_before", "Delivered before"
    LIMIT = "limit", "Past the limit"
    BUDGET = "budget", "Past the budget"


class Period(NamedTuple):
    first: date
    last: date
    every_year: bool = False

    def days_outside(self, day: date) -> int:
        """Return zero within the period, a negative number before it and a positive one after."""
        if not self.every_year:
            return min((day - self.first).days, 0) + max((day - self.last).days, 0)
        years = day.year - self.first.year
        shifts = (timedelta(round(365.25 * (years + step))) for step in (-1, 0, 1))
        gaps = (Period(self.first + by, self.last + by).days_outside(day) for by in shifts)
        return min(gaps, key=abs)


@dataclass(frozen=True)
class Query:
    text: str
    terms: frozenset[str]
    leading_terms: frozenset[str]  # Of what the user wrote, as against what they pasted.
    error_terms: frozenset[str]  # Of the line that names the error in what they pasted.
    spelled_name: str  # The identifier that its words may spell.
    literal: str
    texts_to_embed: list[str]  # Several, since a model reads only the start of a long text.
    words: list[str]
    paths: list[str]
    period: Period | None

    @property
    def has_topic(self) -> bool:
        return not self.terms <= CHATTER


def parse_query(query: str) -> Query:
    text = clip(query.strip(), _MOST_CHARACTERS)
    if len(text) <= _SHORT:
        own, error, texts_to_embed, distinct = text, "", [text] if text else [], text
    else:
        # Patterns take quadratic time on a token of great length, such as a hex dump.
        text = _LONG_TOKEN.sub(r"\g<0> ", text)
        lines = text.split("\n")
        first = (_prose_among(lines[:_OUTER_LINES]) or lines[0])[:_SHORT]
        last = (_prose_among(lines[-_OUTER_LINES:]) or lines[-1])[-_SHORT:]
        own = "\n".join(line for line in (first, last) if not _COUNTER.match(line))
        error = error_line(text)
        candidates = (text[:_EMBEDDED_CHARACTERS], first, last, error)
        texts_to_embed = [piece for piece in dict.fromkeys(candidates) if len(piece.split()) > 2]
        distinct = f"{own}\n{error}\n{_distinct_tokens(text)}"
    return Query(
        text=query,
        terms=frozenset(terms_of(distinct)),
        leading_terms=frozenset(terms_of(own)),
        error_terms=frozenset(terms_of(error)),
        spelled_name=joined(text) if _NAME_IN_WORDS.fullmatch(text) else "",
        literal=fold(text) if len(text) <= _LITERAL_CHARACTERS else "",
        texts_to_embed=texts_to_embed,
        words=re.findall(r"\w+", fold(own)),
        paths=[*paths_in(own), *folders_in(own), *paths_in(distinct)][:_MOST_PATHS],
        period=period_in(own, timezone.localdate()),
    )


def _prose_among(lines: list[str]) -> str:
    """Join the lines that a person wrote, leaving out greetings, fences and lines of a log."""

    def is_prose(line: str) -> bool:
        words = line.split()
        plain = sum(word.strip(".,:;?!").replace("'", "").isalpha() for word in words)
        return len(words) > 2 and plain >= 0.7 * len(words) and not _COUNTER.match(line)

    return " ".join(filter(is_prose, lines))


def _distinct_tokens(text: str) -> str:
    """Keep a few tokens of each shape, since a log repeats itself but for its numbers."""
    by_shape: dict[str, list[str]] = {}
    for token in dict.fromkeys(text.split()):
        by_shape.setdefault(re.sub(r"[0-9a-f]*\d[0-9a-f]*", "0", token), []).append(token)
    rarest_first = sorted(by_shape.values(), key=len)
    tokens = [token for alike in rarest_first for token in alike[:20]]
    return " ".join(tokens[:_MOST_TOKENS])


def period_in(text: str, today: date) -> Period | None:
    """Return the period that the text names, such as "in March" or "two weeks ago"."""
    for pattern in _CALENDAR:
        if match := pattern.search(text):
            try:
                return _calendar_period(match.groupdict(), today)
            except ValueError:  # Such as 31 February.
                continue
    match = _RELATIVE.search(text)
    return _relative_period(today, match) if match else None


def _calendar_period(parts: dict[str, str | None], today: date) -> Period:
    year, name = int(parts.get("year") or today.year), parts.get("month")
    if not name:
        return Period(date(year, 1, 1), date(year, 12, 31))
    month = int(name) if name.isdecimal() else _MONTHS.index(name[:3].lower()) + 1
    days = (int(day), int(day)) if (day := parts.get("day")) else (1, monthrange(year, month)[1])
    first, last = (date(year, month, number) for number in days)
    return Period(first, last, every_year=not parts.get("year"))


def _relative_period(today: date, match: re.Match[str]) -> Period:
    if match["yesterday"]:
        return Period(today - timedelta(1), today - timedelta(1))
    if match["recent"]:
        days = _UNIT_DAYS[match["recent"].casefold()]
        return Period(today - timedelta(2 * days if "last" in match[0].lower() else days), today)
    count, unit = match["count"].casefold(), _UNIT_DAYS[match["unit"].casefold()]
    middle = today - timedelta(unit * (_COUNTS.get(count) or int(count)))
    return Period(middle - timedelta(unit // 2), middle + timedelta(unit // 2))
