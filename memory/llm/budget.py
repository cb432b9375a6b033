"""A Brain's daily tokens. They are reserved before each call, so no call can overshoot them."""

import json
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from django.db.models import F
from django.utils import timezone

from memory.llm import providers
from memory.llm.providers import AnswerT, ProviderError, Question
from memory.models import ModelPolicy, Spend
from memory.models.policies import ModelFault

# Prose takes about four bytes for a token, and code about three.
_BYTES_PER_TOKEN = 2
# A model's thinking counts towards its output cap, however short the answer is.
_CAP_FOR_THINKING = 4096
_HIGHEST_CAP = 16_384


class Reservation(NamedTuple):
    spend_id: int
    tokens: int


def today() -> date:
    return timezone.now().date()


def with_first_cap(policy: ModelPolicy, question: Question[AnswerT]) -> Question[AnswerT]:
    """Leave room to think for a model that has needed it, so that no first try is wasted."""
    if not policy.was_cut_off:
        return question
    cap = min(_CAP_FOR_THINKING, policy.daily_tokens - _input_tokens(question))
    return replace(question, max_tokens=max(question.max_tokens, cap))


def with_higher_cap(
    policy: ModelPolicy, question: Question[AnswerT], cut_off_at: int, *, spent: int
) -> Question[AnswerT] | None:
    """The question with at least twice the cap, or None if the day's budget has no such room."""
    room = policy.daily_tokens - spent - _input_tokens(question)
    cap = min(max(4 * cut_off_at, _CAP_FOR_THINKING), _HIGHEST_CAP, room)
    return replace(question, max_tokens=cap) if cap >= 2 * cut_off_at else None


def reserve(policy: ModelPolicy, question: Question[Any]) -> Reservation | None:
    # A request dearer than a whole day's budget gets a day to itself, rather than wait for ever.
    tokens = min(_input_tokens(question) + question.max_tokens, policy.daily_tokens)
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
        if error.fault is ModelFault.CUT_OFF:
            ModelPolicy.objects.filter(pk=policy.pk, model=policy.model).update(was_cut_off=True)
        raise
    settle(reservation, tokens)
    return answer


def spend_until_whole(
    policy: ModelPolicy, question: Question[AnswerT], reservation: Reservation
) -> AnswerT:
    """Like `spend`, and ask again with a higher cap while the answer is cut off."""
    try:
        return spend(policy, question, reservation)
    except ProviderError as error:
        if error.fault is not ModelFault.CUT_OFF:
            raise
        spent = spent_today(policy.brain_id)
        higher = with_higher_cap(policy, question, question.max_tokens, spent=spent)
        if not (higher and (renewed := reserve(policy, higher))):
            raise
    return spend_until_whole(policy, higher, renewed)


def spent_today(brain_id: int) -> int:
    spend = Spend.objects.filter(brain=brain_id, day=today()).first()
    return spend.tokens if spend else 0


def _input_tokens(question: Question[Any]) -> int:
    schema = json.dumps(question.answer.model_json_schema())
    return len((question.instructions + question.material + schema).encode()) // _BYTES_PER_TOKEN
