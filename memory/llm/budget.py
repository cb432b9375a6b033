"""A Brain's daily tokens. They are reserved before each call, so no call can overshoot them."""

import json
from datetime import date
from typing import Any, NamedTuple

from django.db.models import F
from django.utils import timezone

from memory.llm import providers
from memory.llm.providers import AnswerT, ProviderError, Question
from memory.models import ModelPolicy, Spend

# Prose takes about four bytes for a token, and code about three.
_BYTES_PER_TOKEN = 2


class Reservation(NamedTuple):
    spend_id: int
    tokens: int


def today() -> date:
    return timezone.now().date()


def reserve(policy: ModelPolicy, question: Question[Any]) -> Reservation | None:
    sent = (
        question.instructions + question.material + json.dumps(question.answer.model_json_schema())
    )
    # A request dearer than a whole day's budget gets a day to itself, rather than wait for ever.
    tokens = min(len(sent.encode()) // _BYTES_PER_TOKEN + question.max_tokens, policy.daily_tokens)
    spend, _ = Spend.objects.get_or_create(brain_id=policy.brain_id, day=today())
    affordable = Spend.objects.filter(pk=spend.pk, tokens__lte=policy.daily_tokens - tokens)
    return Reservation(spend.pk, tokens) if affordable.update(tokens=F("tokens") + tokens) else None


def settle(reservation: Reservation, used: int | None) -> None:
    """Replace the reservation with the true cost. An unknown cost keeps all of it."""
    if used is not None:
        Spend.objects.filter(pk=reservation.spend_id).update(
            tokens=F("tokens") + max(0, used) - reservation.tokens
        )


def spend(policy: ModelPolicy, question: Question[AnswerT], reservation: Reservation) -> AnswerT:
    """Ask the policy's model, and settle the reservation whether or not it answers."""
    assert policy.provider is not None
    try:
        answer, tokens = providers.ask(policy.provider, policy.model, question)
    except ProviderError as error:
        settle(reservation, error.tokens)
        raise
    settle(reservation, tokens)
    return answer


def spent_today(brain_id: int) -> int:
    spend = Spend.objects.filter(brain=brain_id, day=today()).first()
    return spend.tokens if spend else 0
