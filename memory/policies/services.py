from typing import Any

from django.utils import timezone
from django_q.tasks import async_task

from brains import audit
from brains.actors import Actor
from brains.errors import Invalid, NotFound
from brains.shapes import WriteInput
from memory.claims.revising import lock_claims
from memory.llm.backlog import wake
from memory.llm.judging import stop_waiting
from memory.models import CapturePolicy, Claim, ModelPolicy, Provider
from memory.policies import schemas
from memory.policies.selectors import show_policies, show_recall_policy


def set_capture_policy(actor: Actor, payload: schemas.SetCaptureInput) -> schemas.PoliciesOutput:
    changes = _changes(payload)
    audit.record(actor, "policy.set_capture", actor.brain, fields=" ".join(changes))
    if "share_sessions" in changes:
        actor.brain.share_sessions = changes.pop("share_sessions")
        actor.brain.save(update_fields=["share_sessions"])
    CapturePolicy.objects.update_or_create(brain=actor.brain, defaults=changes | {"applied": False})
    async_task("memory.tasks.enforce_policies")
    return show_policies(actor, payload)


def set_model_policy(actor: Actor, payload: schemas.SetModelInput) -> schemas.PoliciesOutput:
    changes = _changes(payload)
    if "provider" in changes:
        changes["provider"] = Provider.objects.filter(name=payload.provider).first()
        if changes["provider"] is None:
            raise NotFound(
                f"There is no provider '{payload.provider}'. An administrator adds providers "
                f"under Administration."
            )
    policy, _ = ModelPolicy.objects.update_or_create(brain=actor.brain, defaults=changes)
    if policy.enabled and not (policy.provider and policy.model):
        raise Invalid("Choose a provider and a model before you turn learning with a model on.")
    audit.record(
        actor, "policy.set_model", actor.brain, fields=" ".join(changes), enabled=policy.enabled
    )
    if policy.enabled:
        _resume(policy)
    else:
        waiting = Claim.objects.filter(model_work__brain=actor.brain)
        lock_claims(*waiting.values_list("brain", flat=True))
        for claim_id in list(waiting.order_by("created_at").values_list("pk", flat=True)):
            stop_waiting(Claim.objects.get(pk=claim_id))
    return show_policies(actor, payload)


def set_recall_policy(actor: Actor, payload: schemas.SetRecallInput) -> schemas.RecallPolicyOutput:
    actor.brain.recall_threshold = payload.threshold
    actor.brain.save(update_fields=["recall_threshold"])
    audit.record(actor, "policy.set_recall", actor.brain, threshold=str(payload.threshold))
    return show_recall_policy(actor, payload)


def retry_model(actor: Actor, payload: WriteInput) -> schemas.PoliciesOutput:
    policy = ModelPolicy.objects.filter(brain=actor.brain, enabled=True).first()
    if policy is None:
        raise Invalid("Learning with a model is off in this Brain, so there is nothing to retry.")
    _resume(policy)
    audit.record(actor, "policy.retry_model", actor.brain)
    return show_policies(actor, payload)


def _resume(policy: ModelPolicy) -> None:
    policy.paused_until = timezone.now()
    policy.save(update_fields=["paused_until"])
    wake(policy)


def _changes(payload: WriteInput) -> dict[str, Any]:
    return payload.model_dump(mode="json", exclude_none=True, exclude={"task", "request_id"})
