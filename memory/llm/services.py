"""Working off a Brain's backlog, one call at a time."""

from datetime import UTC, datetime, time, timedelta
from typing import Any, Protocol

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from brains.locks import held_if_free
from memory.llm import budget, providers
from memory.llm.backlog import active_policy, wake
from memory.llm.extracting import Window
from memory.llm.judging import MOST_CLAIMS, Hearing
from memory.llm.providers import ProviderError, Question
from memory.models import ModelPolicy, ModelWork

_LEASE = timedelta(seconds=providers.TIMEOUT_SECONDS * 3)
_FIRST_PAUSE = timedelta(seconds=30)
_LONGEST_PAUSE = timedelta(hours=1)


class _Step(Protocol):
    work: list[ModelWork]

    def question(self) -> Question[Any] | None: ...

    def apply(self, answer: Any) -> bool:
        """Store the answer's results. False if they are out of date, and it must be asked again."""


def work_off_one(brain_id: int) -> None:
    """Make one call, then queue the next, so that other jobs get their turn in between."""
    now = timezone.now()
    policies = ModelPolicy.objects.filter(brain=brain_id)
    is_free = policies.filter(enabled=True, paused_until__lte=now, leased_until__lte=now)
    with held_if_free("model", brain_id) as is_ours:
        if not (is_ours and is_free.update(leased_until=now + _LEASE)):
            return
        try:
            if (policy := active_policy(brain_id)) and (step := _next_step(policy)):
                _run(policy, step)
        finally:
            policies.update(leased_until=now)
    if (policy := active_policy(brain_id)) and ModelWork.objects.filter(brain=brain_id).exists():
        wake(policy)


def end_abandoned_leases() -> None:
    """A worker holds a lock for as long as its lease, so a lease without one is a dead worker's."""
    leased = ModelPolicy.objects.filter(leased_until__gt=timezone.now())
    for brain_id in leased.values_list("brain", flat=True):
        with held_if_free("model", brain_id) as is_abandoned:
            if is_abandoned:
                leased.filter(brain=brain_id).update(leased_until=timezone.now())


def _next_step(policy: ModelPolicy) -> _Step | None:
    # What has failed goes to the back, so that one bad window cannot block the rest.
    backlog = ModelWork.objects.filter(brain=policy.brain_id).order_by("attempts", "claim", "pk")
    work = backlog.first()
    if work is None:
        return None
    if work.source_id:
        return Window(policy, work)
    return Hearing(policy, list(backlog.filter(source=None).select_related("claim")[:MOST_CLAIMS]))


def _run(policy: ModelPolicy, step: _Step) -> None:
    policies = ModelPolicy.objects.filter(pk=policy.pk)
    rows = ModelWork.objects.filter(pk__in=[work.pk for work in step.work])
    question = step.question()
    reservation = budget.reserve(policy, question) if question else None
    if question and not reservation:
        tomorrow = datetime.combine(budget.today() + timedelta(days=1), time(), UTC)
        policies.update(paused_until=tomorrow)
        return

    rows.update(attempts=F("attempts") + 1)
    try:
        answer = budget.spend(policy, question, reservation) if question and reservation else None
        with transaction.atomic():
            if rows.exists() and step.apply(answer):
                rows.delete()
    except ProviderError as error:
        now, pause = (
            timezone.now(),
            min(_FIRST_PAUSE * 2 ** min(policy.failures, 10), _LONGEST_PAUSE),
        )
        policies.update(
            last_error=str(error),
            last_error_at=now,
            failures=F("failures") + 1,
            paused_until=now + pause,
        )
    else:
        if question:
            policies.update(last_success_at=timezone.now(), failures=0)
