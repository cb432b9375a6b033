"""Count and list what waits for a user."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db.models import Value

from config.inbox.sections import SECTIONS, Item, Section

MOST_COUNTED = 99
_SHOWN_IN_A_SECTION = 50


class Listing(NamedTuple):
    section: Section[Any]
    items: list[Item]
    total: int


def count_waiting(user: User) -> int:
    """Count the items in one query, which stops soon after `MOST_COUNTED`."""
    first, *others = (section.waiting(user).order_by().values(one=Value(1)) for section in SECTIONS)
    return first.union(*others, all=True)[: MOST_COUNTED + 1].count()


def list_waiting(user: User) -> Iterator[Listing]:
    """Yield each section that has items, with the first of them."""
    for section in SECTIONS:
        rows = section.waiting(user)
        if total := rows.count():
            shown = rows.select_related(*section.related).order_by(section.order)
            items = [section.describe(row) for row in shown[:_SHOWN_IN_A_SECTION]]
            yield Listing(section, items, total)
