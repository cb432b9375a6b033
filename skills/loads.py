"""Count how often agents load each skill. Nothing is kept but a number for each day."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, timedelta
from uuid import UUID

from django.db.models import F, Max, Q, Sum
from django.utils import timezone

from brains.models import Brain
from skills.models import LoadCount, Skill
from skills.schemas import LoadsOutput

_WEEK, _MONTH = 7, 30


def count_loads(skill_ids: Iterable[UUID]) -> None:
    for skill_id, loads in sorted(Counter(skill_ids).items()):
        row, _ = LoadCount.objects.get_or_create(skill_id=skill_id, day=timezone.now().date())
        LoadCount.objects.filter(pk=row.pk).update(loads=F("loads") + loads)


def loads_of(skill: Skill) -> LoadsOutput:
    totals = skill.load_counts.aggregate(
        week=Sum("loads", filter=Q(day__gt=_days_ago(_WEEK)), default=0),
        month=Sum("loads", filter=Q(day__gt=_days_ago(_MONTH)), default=0),
        total=Sum("loads", default=0),
        last_on=Max("day"),
    )
    return LoadsOutput(**totals)


def monthly_loads(brain: Brain) -> dict[UUID, int]:
    recent = LoadCount.objects.filter(skill__brain=brain, day__gt=_days_ago(_MONTH))
    return dict(recent.values_list("skill").annotate(total=Sum("loads")))


def _days_ago(days: int) -> date:
    return timezone.now().date() - timedelta(days=days)
