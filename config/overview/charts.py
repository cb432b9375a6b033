from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import Count, QuerySet
from django.db.models.functions import TruncDate

from brains.actors import Actor
from memory.access import visible_claims_here
from memory.llm.budget import today
from memory.models import Receipt
from tools.access import visible_calls

_DAYS = 14
_HEIGHT = 40


@dataclass(frozen=True)
class Bar:
    day: date
    count: int
    height: int


@dataclass(frozen=True)
class Chart:
    title: str
    total: int
    bars: list[Bar]


def draw_charts(actor: Actor) -> list[Chart]:
    """Counts for each of the last UTC days, since that is how a model's budget runs."""
    first = today() - timedelta(days=_DAYS - 1)
    receipts = Receipt.objects.filter(task__brain=actor.brain, is_headline=False)
    spend = actor.brain.spend.filter(day__gte=first).values_list("day", "tokens")
    return [
        _chart("Claims learned", first, _daily(visible_claims_here(actor), first)),
        _chart("Items recalled", first, _daily(receipts, first)),
        _chart("Tool calls", first, _daily(visible_calls(actor), first)),
        _chart("Model tokens", first, spend),
    ]


def _daily(rows: QuerySet[Any], first: date) -> Iterable[tuple[date, int]]:
    recent = rows.filter(created_at__gte=datetime.combine(first, time(), UTC))
    days = recent.order_by().values(day=TruncDate("created_at", tzinfo=UTC))
    return list(days.annotate(count=Count("pk")).values_list("day", "count"))


def _chart(title: str, first: date, daily: Iterable[tuple[date, int]]) -> Chart:
    counts = dict(daily)
    peak = max([1, *counts.values()])
    bars = []
    for offset in range(_DAYS):
        day = first + timedelta(days=offset)
        count = counts.get(day, 0)
        # The least count still stands above an empty day's baseline.
        bars.append(Bar(day, count, max(3, _HEIGHT * count // peak) if count else 1))
    return Chart(title, sum(counts.values()), bars)
