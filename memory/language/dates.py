"""The period of time that a question names."""

import re
from calendar import monthrange
from datetime import date, timedelta
from typing import NamedTuple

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


class Period(NamedTuple):
    first: date
    last: date
    every_year: bool = False

    def days_outside(self, day: date) -> int:
        """Zero within the period, negative before it and positive after it."""
        if not self.every_year:
            return min((day - self.first).days, 0) + max((day - self.last).days, 0)
        years = day.year - self.first.year
        shifts = (timedelta(round(365.25 * (years + step))) for step in (-1, 0, 1))
        gaps = (Period(self.first + by, self.last + by).days_outside(day) for by in shifts)
        return min(gaps, key=abs)


def period_in(text: str, today: date) -> Period | None:
    for pattern in _CALENDAR:
        if match := pattern.search(text):
            try:
                return _on_calendar(match.groupdict(), today)
            except ValueError:  # Such as 31 February.
                continue
    match = _RELATIVE.search(text)
    return _before(today, match) if match else None


def _on_calendar(parts: dict[str, str | None], today: date) -> Period:
    year, name = int(parts.get("year") or today.year), parts.get("month")
    if not name:
        return Period(date(year, 1, 1), date(year, 12, 31))
    month = int(name) if name.isdecimal() else _MONTHS.index(name[:3].lower()) + 1
    days = (int(day), int(day)) if (day := parts.get("day")) else (1, monthrange(year, month)[1])
    first, last = (date(year, month, number) for number in days)
    return Period(first, last, every_year=not parts.get("year"))


def _before(today: date, match: re.Match[str]) -> Period:
    if match["yesterday"]:
        return Period(today - timedelta(1), today - timedelta(1))
    if match["recent"]:
        days = _UNIT_DAYS[match["recent"].casefold()]
        return Period(today - timedelta(2 * days if "last" in match[0].lower() else days), today)
    count, unit = match["count"].casefold(), _UNIT_DAYS[match["unit"].casefold()]
    middle = today - timedelta(unit * (_COUNTS.get(count) or int(count)))
    return Period(middle - timedelta(unit // 2), middle + timedelta(unit // 2))
