"""Read a Brain's policies, and how learning with its model is going."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db.models import Count
from django.forms import model_to_dict
from django.template.defaultfilters import pluralize
from django.utils import timezone

from brains.core.actors import Actor
from brains.core.schemas import Input
from brains.models import Brain
from memory.access import capture_policy_of, model_policy_of, recall_threshold
from memory.llm.backlog import describe_stall, open_work, spent_today
from memory.models import Session
from memory.models.policies import ModelFault
from memory.policies import schemas
from memory.policies.grants import grants_of


def show_policies(actor: Actor, payload: Input) -> schemas.PoliciesOutput:
    return policies_of(actor.brain)


def show_recall_policy(actor: Actor, payload: Input) -> schemas.RecallPolicyOutput:
    return schemas.RecallPolicyOutput(threshold=recall_threshold(actor.brain))


def policies_of(brain: Brain) -> schemas.PoliciesOutput:
    capture = model_to_dict(capture_policy_of(brain))
    return schemas.PoliciesOutput(
        capture=schemas.CapturePolicyOutput(**capture, share_sessions=brain.share_sessions),
        learning=schemas.LearningPolicyOutput.model_validate(brain, from_attributes=True),
        budgets=schemas.BudgetsOutput.model_validate(brain, from_attributes=True),
        model=_describe_model_policy(brain),
    )


def _describe_model_policy(brain: Brain) -> schemas.ModelPolicyOutput:
    policy = model_policy_of(brain)
    grants = [
        schemas.GrantOutput(provider=name, models=g.allowed_models, daily_tokens=g.daily_tokens)
        for name, g in grants_of(brain).items()
    ]
    return schemas.ModelPolicyOutput(
        **model_to_dict(policy, exclude=["provider", "last_error"]),
        provider=policy.provider.name if policy.provider else None,
        providers=[grant.provider for grant in grants],
        grants=grants,
        spent_today=spent_today(brain.pk),
        backlog=open_work().filter(brain=brain).count(),
        set_aside=_count_set_aside(brain),
        last_error=policy.last_error or None,
        stall=describe_stall(brain),
    )


def _count_set_aside(brain: Brain) -> list[schemas.SetAsideOutput]:
    counts = (
        brain.model_work.exclude(set_aside_for="")
        .values_list("set_aside_for")
        .annotate(windows=Count("source"), claims=Count("claim"))
        .order_by("set_aside_for")
    )
    return [
        schemas.SetAsideOutput(
            cause=ModelFault(cause), message=ModelFault(cause).label, windows=windows, claims=claims
        )
        for cause, windows, claims in counts
    ]


def describe_losses(brain: Brain, changes: Mapping[str, Any]) -> str:
    """Say what a stricter capture policy would remove for good, if anything."""
    policy, losses = capture_policy_of(brain), []
    sessions = Session.objects.filter(source__brain=brain, expired_at=None)
    if not sessions.exists():
        return ""
    if (days := changes["retention_days"]) < policy.retention_days:
        old = sessions.filter(received_at__lt=timezone.now() - timedelta(days=days)).count()
        if old:
            losses.append(f"{old:,} session{pluralize(old)} older than {days} day{pluralize(days)}")
    # These are not counted: a count would confirm guesses at private sessions.
    kinds = (kind for kind in changes["excluded_kinds"] if kind not in policy.excluded_kinds)
    losses += [f"every stored {kind}" for kind in kinds]
    lists = ("excluded_tools", "excluded_paths")
    added = [each for name in lists for each in changes[name] if each not in getattr(policy, name)]
    if added:
        losses.append(f"stored events that match {', '.join(added)}")
    if (kept := changes["max_characters"]) < policy.max_characters:
        losses.append(f"all but {kept:,} characters of each stored event")
    return f"This removes for good: {'; '.join(losses)}." if losses else ""
