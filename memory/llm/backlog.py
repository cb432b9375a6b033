"""The work that waits for a Brain's model, and the daily budget of tokens that pays for it.

Work stays until it is done, even if it is set aside. Tokens are reserved before each call, so no
call can overshoot the budget.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from django.db.models import F, QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from brains.core.rows import find_row
from brains.models import Brain
from memory.access import model_policy_of
from memory.llm import providers
from memory.llm.providers import AnswerT, Prompt, ProviderError
from memory.models import Claim, ModelPolicy, ModelWork, Origin, Passage, Source, Spend
from memory.models.policies import ModelFault, Sendable
from recollect_client._shared.text import clip

# With its instructions and answer, one window fits the smallest daily budget that is allowed.
WINDOW_BYTES = 8000
_PASSAGE_CHARACTERS = 2400
_LABEL_BYTES = 80
_UNTRIED = {"faults": 0, "cut_off_at": 0, "deferred_until": None, "set_aside_for": ""}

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


class Reservation(NamedTuple):
    spend_id: int
    tokens: int


def active_policy(brain_id: int) -> ModelPolicy | None:
    policies = ModelPolicy.objects.select_related("provider")
    return policies.filter(brain=brain_id, enabled=True).first()


def may_send(policy: ModelPolicy, passage: Passage) -> bool:
    # Nothing could be learned from outside content, and it is where injected instructions hide.
    is_allowed = _SENT_AS.get(Passage.Kind(passage.kind)) in policy.may_send
    return is_allowed and passage.origin != Origin.OUTSIDE


def text_to_send(passage: Passage) -> str:
    return clip(passage.text, _PASSAGE_CHARACTERS)


def label_of(passage: Passage) -> str:
    """Return what the model is told of a passage's speaker or kind."""
    if passage.kind == Passage.Kind.COMMAND:
        return "command that passed" if passage.succeeded else "command that failed"
    speakers: dict[str, str] = {Passage.Kind.PROMPT: "user", Passage.Kind.REPLY: "agent"}
    return speakers.get(passage.kind) or passage.speaker[:40] or passage.kind


def queue_windows(source: Source, passages: Sequence[Passage]) -> None:
    """Queue the passages that the policy allows sending, in windows that each fit one call."""
    if policy := find_row(ModelPolicy, brain_id=source.brain_id, enabled=True):
        sendable = sorted((p for p in passages if may_send(policy, p)), key=lambda p: p.position)
        windows = ModelWork.objects.bulk_create(
            ModelWork(brain_id=source.brain_id, source=source, first=first, last=last)
            for first, last in _windows(sendable)
        )
        if windows:
            queue_model_job(policy)


def queue_claim(policy: ModelPolicy, claim: Claim) -> None:
    # If its earlier judgement stayed set aside, the claim would wait for ever.
    defaults = {"brain_id": policy.brain_id, **_UNTRIED}
    ModelWork.objects.update_or_create(claim=claim, defaults=defaults)
    queue_model_job(policy)


def queue_model_job(policy: ModelPolicy) -> None:
    """Queue a job for the backlog, unless the model is paused or a job is running."""
    now = timezone.now()
    # A job that holds the lease queues its own successor.
    if policy.paused_until <= now and policy.leased_until <= now:
        async_task("memory.tasks.ask_model", policy.brain_id)


def open_work() -> QuerySet[ModelWork]:
    """Select the work that is not set aside."""
    return ModelWork.objects.filter(set_aside_for="")


def ready_work() -> QuerySet[ModelWork]:
    """Select the open work that is not deferred."""
    return open_work().exclude(deferred_until__gt=timezone.now())


def due_work() -> QuerySet[ModelWork]:
    """Select the ready work of Brains whose model is enabled and not paused."""
    return ready_work().filter(
        brain__model_policy__enabled=True, brain__model_policy__paused_until__lte=timezone.now()
    )


def reset_failed_work(brain_id: int) -> None:
    """Give what was set aside or deferred a new round of tries."""
    ModelWork.objects.filter(brain=brain_id).exclude(**_UNTRIED).update(**_UNTRIED)


def today() -> date:
    return timezone.now().date()


def spent_today(brain_id: int) -> int:
    row = Spend.objects.filter(brain=brain_id, day=today()).first()
    return row.tokens if row else 0


def with_first_cap(policy: ModelPolicy, prompt: Prompt[AnswerT]) -> Prompt[AnswerT]:
    """Raise the output cap for a model that was cut off before, so that no first try is wasted."""
    if not policy.was_cut_off:
        return prompt
    cap = min(_CAP_FOR_THINKING, policy.daily_tokens - _input_tokens(prompt))
    return replace(prompt, max_tokens=max(prompt.max_tokens, cap))


def with_higher_cap(
    policy: ModelPolicy, prompt: Prompt[AnswerT], cut_off_at: int, *, spent: int
) -> Prompt[AnswerT] | None:
    """Return the prompt with at least twice the cap, or None if the budget has no such room."""
    room = policy.daily_tokens - spent - _input_tokens(prompt)
    cap = min(max(4 * cut_off_at, _CAP_FOR_THINKING), _HIGHEST_CAP, room)
    return replace(prompt, max_tokens=cap) if cap >= 2 * cut_off_at else None


def reserve(policy: ModelPolicy, prompt: Prompt[Any]) -> Reservation | None:
    """Reserve the most that the prompt can cost, or return None if today's budget lacks it."""
    # A request dearer than a whole day's budget gets a day to itself, rather than wait for ever.
    tokens = min(_input_tokens(prompt) + prompt.max_tokens, policy.daily_tokens)
    row, _ = Spend.objects.get_or_create(brain_id=policy.brain_id, day=today())
    affordable = Spend.objects.filter(pk=row.pk, tokens__lte=policy.daily_tokens - tokens)
    return Reservation(row.pk, tokens) if affordable.update(tokens=F("tokens") + tokens) else None


def spend(policy: ModelPolicy, prompt: Prompt[AnswerT], reservation: Reservation) -> AnswerT:
    """Ask the policy's model, and settle the reservation whether or not it answers."""
    assert policy.provider is not None
    try:
        answer, tokens = providers.ask(policy.provider, policy.model, prompt)
    except ProviderError as error:
        _settle(reservation, error.tokens)
        if error.fault is ModelFault.CUT_OFF:
            ModelPolicy.objects.filter(pk=policy.pk, model=policy.model).update(was_cut_off=True)
        raise
    _settle(reservation, tokens)
    return answer


def spend_until_complete(
    policy: ModelPolicy, prompt: Prompt[AnswerT], reservation: Reservation
) -> AnswerT:
    """Call `spend`, and again with a higher cap while the answer is cut off."""
    try:
        return spend(policy, prompt, reservation)
    except ProviderError as error:
        if error.fault is not ModelFault.CUT_OFF:
            raise
        spent = spent_today(policy.brain_id)
        higher = with_higher_cap(policy, prompt, prompt.max_tokens, spent=spent)
        if not (higher and (renewed := reserve(policy, higher))):
            raise
    return spend_until_complete(policy, higher, renewed)


def _windows(passages: Sequence[Passage]) -> Iterator[tuple[int, int]]:
    """Yield the first and last position of each run of passages that fits one call."""
    first, size = 0, 0
    for index, passage in enumerate(passages):
        cost = len(text_to_send(passage).encode()) + _LABEL_BYTES
        if size and size + cost > WINDOW_BYTES:
            yield passages[first].position, passages[index - 1].position
            first, size = index, 0
        size += cost
    if passages:
        yield passages[first].position, passages[-1].position


def _settle(reservation: Reservation, used: int | None) -> None:
    """Replace the reservation with the true cost. An unknown cost keeps all of it."""
    if used is not None:
        row = Spend.objects.filter(pk=reservation.spend_id)
        row.update(tokens=F("tokens") + max(0, used) - reservation.tokens)


def _input_tokens(prompt: Prompt[Any]) -> int:
    schema = json.dumps(prompt.answer.model_json_schema())
    return len((prompt.instructions + prompt.material + schema).encode()) // _BYTES_PER_TOKEN


def describe_stall(brain: Brain) -> str | None:
    """Say why the model's backlog is not moving, if it is not."""
    policy = model_policy_of(brain)
    if not policy.enabled or not open_work().filter(brain=brain).exists():
        return None
    stalled = "Learning with the model has stalled"
    if policy.failures or not ready_work().filter(brain=brain).exists():
        return f"{stalled}, and its work is kept. {policy.last_error}"
    if policy.paused_until > timezone.now():
        return f"{stalled}: today's token budget is spent. Its work is kept."
    return None
