"""Work that waits for a Brain's model. It stays until it is done, even if it is set aside."""

from collections.abc import Iterator, Sequence

from django.db.models import QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from memory.claims.evidence import Evidence
from memory.models import Claim, ModelPolicy, ModelWork, Origin, Passage, Source
from memory.models.policies import Sendable
from recollect_client._text import clip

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


def will_judge(claim: Claim, evidence: Sequence[Evidence]) -> bool:
    return _judging_policy(claim, evidence) is not None


def queue_judgement(claim: Claim, evidence: Sequence[Evidence]) -> None:
    if policy := _judging_policy(claim, evidence):
        # If its earlier judgement stayed set aside, the claim would wait for ever.
        ModelWork.objects.update_or_create(
            claim=claim, defaults={"brain_id": policy.brain_id, **_UNTRIED}
        )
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
    ModelWork.objects.filter(brain=brain_id).exclude(**_UNTRIED).update(**_UNTRIED)


def _judging_policy(claim: Claim, evidence: Sequence[Evidence]) -> ModelPolicy | None:
    """That of the evidence's Brain, even for a personal claim from a team's session."""
    passages = [item.passage for item in evidence if item.passage and item.passage.pk]
    brains = {passage.source.brain_id for passage in passages}
    wrote_it_privately = claim.brain.is_personal and claim.origin in (
        Claim.Proposer.PERSON,
        Claim.Proposer.AGENT,
    )
    if len(brains) != 1 or (wrote_it_privately and brains != {claim.brain_id}):
        return None
    policy = active_policy(brains.pop())
    return policy if policy and all(may_send(policy, passage) for passage in passages) else None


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
