"""Work that waits for a Brain's model. It stays until it is done, even if it is set aside.

A Brain's daily tokens. They are reserved before each call, so no call can overshoot them.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from django.db.models import F, QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from memory.llm import providers
from memory.llm.providers import AnswerT, Prompt, ProviderError
from memory.models import ModelPolicy, ModelWork, Origin, Passage, Source, Spend
from memory.models.policies import ModelFault, Sendable
from recollect_client._shared.text import clip

# With its instructions and answer, one window fits the smallest daily budget that is allowed.
WINDOW_BYTES = 8000
_PASSAGE_CHARACTERS = 2400
_LABEL_BYTES = 80
UNTRIED = {"faults": 0, "cut_off_at": 0, "deferred_until": None, "set_aside_for": ""}

_SENT_AS = {
    Passage.Kind.PROMPT: Sendable.PROMPTS,
    Passage.Kind.REPLY: Sendable.REPLIES,
    Passage.Kind.COMMAND: Sendable.COMMANDS,
    Passage.Kind.EDIT: Sendable.EDITS,
    Passage.Kind.TOOL: Sendable.TOOLS,
    Passage.Kind.TEXT: Sendable.DOCUMENTS,
    Passage.Kind.TURN: Sendable.DOCUMENTS,
}

# Prose takes about four bytes for a token, and code about three.
_BYTES_PER_TOKEN = 2
# A model's thinking counts towards its output cap, however short the answer is.
_CAP_FOR_THINKING = 4096
_HIGHEST_CAP = 16_384


def active_policy(brain_id: int) -> ModelPolicy | None:
    return (
        ModelPolicy.objects.select_related("provider").filter(brain=brain_id, enabled=True).first()
    )


def may_send(policy: ModelPolicy, passage: Passage) -> bool:
    # Nothing could be learned from outside content, and it is where injected instructions hide.
    is_allowed = _SENT_AS.get(Passage.Kind(passage.kind)) in policy.may_send
    return is_allowed and passage.origin != Origin.OUTSIDE


def text_to_send(passage: Passage) -> str:
    return clip(passage.text, _PASSAGE_CHARACTERS)


def queue_windows(source: Source, passages: Sequence[Passage]) -> None:
    if policy := active_policy(source.brain_id):
        sendable = sorted((p for p in passages if may_send(policy, p)), key=lambda p: p.position)
        windows = ModelWork.objects.bulk_create(
            ModelWork(brain_id=source.brain_id, source=source, first=first, last=last)
            for first, last in _windows(sendable)
        )
        if windows:
            wake(policy)


def wake(policy: ModelPolicy) -> None:
    now = timezone.now()
    # A job that holds the lease queues its own successor.
    if policy.paused_until <= now and policy.leased_until <= now:
        async_task("memory.tasks.ask_model", policy.brain_id)


def open_work() -> QuerySet[ModelWork]:
    """What is not set aside."""
    return ModelWork.objects.filter(set_aside_for="")


def ready_work() -> QuerySet[ModelWork]:
    return open_work().exclude(deferred_until__gt=timezone.now())


def due_work() -> QuerySet[ModelWork]:
    return ready_work().filter(
        brain__model_policy__enabled=True, brain__model_policy__paused_until__lte=timezone.now()
    )


def bring_back(brain_id: int) -> None:
    """Give what was set aside or deferred a new round of tries."""
    ModelWork.objects.filter(brain=brain_id).exclude(**UNTRIED).update(**UNTRIED)


def _windows(passages: Sequence[Passage]) -> Iterator[tuple[int, int]]:
    first, size = 0, 0
    for index, passage in enumerate(passages):
        cost = len(text_to_send(passage).encode()) + _LABEL_BYTES
        if size and size + cost > WINDOW_BYTES:
            yield passages[first].position, passages[index - 1].position
            first, size = index, 0
        size += cost
    if passages:
        yield passages[first].position, passages[-1].position


class Reservation(NamedTuple):
    spend_id: int
    tokens: int


def today() -> date:
    return timezone.now().date()


def with_first_cap(policy: ModelPolicy, question: Prompt[AnswerT]) -> Prompt[AnswerT]:
    """Leave room to think for a model that has needed it, so that no first try is wasted."""
    if not policy.was_cut_off:
        return question
    cap = min(_CAP_FOR_THINKING, policy.daily_tokens - _input_tokens(question))
    return replace(question, max_tokens=max(question.max_tokens, cap))


def with_higher_cap(
    policy: ModelPolicy, question: Prompt[AnswerT], cut_off_at: int, *, spent: int
) -> Prompt[AnswerT] | None:
    """The question with at least twice the cap, or None if the day's budget has no such room."""
    room = policy.daily_tokens - spent - _input_tokens(question)
    cap = min(max(4 * cut_off_at, _CAP_FOR_THINKING), _HIGHEST_CAP, room)
    return replace(question, max_tokens=cap) if cap >= 2 * cut_off_at else None


def reserve(policy: ModelPolicy, question: Prompt[Any]) -> Reservation | None:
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


def spend(policy: ModelPolicy, question: Prompt[AnswerT], reservation: Reservation) -> AnswerT:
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
    policy: ModelPolicy, question: Prompt[AnswerT], reservation: Reservation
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


def _input_tokens(question: Prompt[Any]) -> int:
    schema = json.dumps(question.answer.model_json_schema())
    return len((question.instructions + question.material + schema).encode()) // _BYTES_PER_TOKEN
