from typing import Any

from django.utils import timezone
from django_q.tasks import async_task

from brains import audit
from brains.actors import Actor
from brains.errors import Invalid, NotFound
from brains.shapes import WriteInput
from memory.llm.backlog import bring_back, open_work, wake
from memory.llm.services import release_claims
from memory.models import CapturePolicy, ModelPolicy, Provider
from memory.policies import schemas
from memory.policies.selectors import model_policy_of, show_policies, show_recall_policy


def set_capture_policy(actor: Actor, payload: schemas.SetCaptureInput) -> schemas.PoliciesOutput:
    changes = _changes(payload)
    audit.record(actor, "policy.set_capture", actor.brain, fields=" ".join(changes))
    if "share_sessions" in changes:
        actor.brain.share_sessions = changes.pop("share_sessions")
        actor.brain.save(update_fields=["share_sessions"])
    CapturePolicy.objects.update_or_create(brain=actor.brain, defaults=changes | {"applied": False})
    async_task("memory.tasks.enforce_policies")
    return show_policies(actor, payload)


def set_learning_policy(actor: Actor, payload: schemas.SetLearningInput) -> schemas.PoliciesOutput:
    return _set_on_brain(actor, "policy.set_learning", payload)


def set_budgets(actor: Actor, payload: schemas.SetBudgetsInput) -> schemas.PoliciesOutput:
    return _set_on_brain(actor, "policy.set_budgets", payload)


def _set_on_brain(actor: Actor, action: str, payload: WriteInput) -> schemas.PoliciesOutput:
    changes = _changes(payload)
    for name, value in changes.items():
        setattr(actor.brain, name, value)
    actor.brain.save(update_fields=changes)
    audit.record(actor, action, actor.brain, **changes)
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
    before = model_policy_of(actor.brain)
    policy, _ = ModelPolicy.objects.update_or_create(brain=actor.brain, defaults=changes)
    if policy.enabled and not (policy.provider and policy.model):
        raise Invalid("Choose a provider and a model before you turn learning with a model on.")
    audit.record(
        actor, "policy.set_model", actor.brain, fields=" ".join(changes), enabled=policy.enabled
    )
    if policy.enabled:
        _resume(policy)
    else:
        release_claims(actor.brain.model_work.all())
    if (policy.provider_id, policy.model) != (before.provider_id, before.model):
        # What one model could not do says nothing about the next.
        ModelPolicy.objects.filter(pk=policy.pk).update(was_cut_off=False)
        bring_back(policy.brain_id)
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
    bring_back(policy.brain_id)
    _resume(policy)
    audit.record(actor, "policy.retry_model", actor.brain)
    return show_policies(actor, payload)


def _resume(policy: ModelPolicy) -> None:
    policy.paused_until = timezone.now()
    policy.save(update_fields=["paused_until"])
    open_work().filter(brain=policy.brain_id).exclude(deferred_until=None).update(
        deferred_until=None
    )
    wake(policy)


def _changes(payload: WriteInput) -> dict[str, Any]:
    return payload.model_dump(mode="json", exclude_none=True, exclude={"task", "request_id"})
