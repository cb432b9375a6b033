"""Read and change a Brain's policies, and enforce them on what is already stored."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, Model, OuterRef
from django.forms import model_to_dict
from django.template.defaultfilters import pluralize
from django.utils import timezone
from django_q.tasks import async_task

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Invalid, NotFound
from brains.core.schemas import Input, WriteInput
from brains.models import Brain, StoredResult
from memory.access import capture_policy_of, model_policy_of, recall_threshold
from memory.learning.worker import release_claims
from memory.llm import backlog
from memory.models import CapturePolicy, ModelPolicy, Passage, Session
from memory.models.policies import ModelFault
from memory.policies import schemas
from memory.policies.grants import check_within_grant, grants_of, lock_grants
from memory.search.index import merge_term_counts, reindex_passages
from memory.sources.capture import UNTITLED, is_excluded, retitle_session, truncate
from memory.sources.sharing import switch_sharing

SESSIONS_AT_ONCE = 50
_RETRY_WINDOW = timedelta(days=30)


def show_policies(actor: Actor, payload: Input) -> schemas.PoliciesOutput:
    return policies_of(actor.brain)


def show_recall_policy(actor: Actor, payload: Input) -> schemas.RecallPolicyOutput:
    return schemas.RecallPolicyOutput(threshold=recall_threshold(actor.brain))


def policies_of(brain: Brain) -> schemas.PoliciesOutput:
    capture = model_to_dict(capture_policy_of(brain))
    return schemas.PoliciesOutput(
        capture=schemas.CapturePolicyOutput(**capture, share_sessions=brain.share_sessions),
        learning=schemas.LearningPolicyOutput.model_validate(brain),
        budgets=schemas.BudgetsOutput.model_validate(brain),
        model=_describe_model_policy(brain),
    )


def _describe_model_policy(brain: Brain) -> schemas.ModelPolicyOutput:
    policy = model_policy_of(brain)
    grants = [
        schemas.GrantOutput(provider=name, models=g.allowed_models, daily_tokens=g.daily_tokens)
        for name, g in grants_of(brain).items()
    ]
    by_cause = brain.model_work.exclude(set_aside_for="").values_list("set_aside_for")
    counts = by_cause.annotate(windows=Count("source"), claims=Count("claim"))
    set_aside = [
        schemas.SetAsideOutput(
            cause=ModelFault(cause), message=ModelFault(cause).label, windows=windows, claims=claims
        )
        for cause, windows, claims in counts.order_by("set_aside_for")
    ]
    return schemas.ModelPolicyOutput(
        **model_to_dict(policy, exclude=["provider", "last_error"]),
        provider=policy.provider.name if policy.provider else None,
        providers=[grant.provider for grant in grants],
        grants=grants,
        spent_today=backlog.spent_today(brain.pk),
        backlog=backlog.open_work().filter(brain=brain).count(),
        set_aside=set_aside,
        last_error=policy.last_error or None,
        stall=backlog.describe_stall(brain),
    )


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


def set_capture_policy(actor: Actor, payload: schemas.SetCaptureInput) -> schemas.PoliciesOutput:
    changes = _changes(payload)
    before, details = capture_policy_of(actor.brain), {}
    if (shares := changes.pop("share_sessions", None)) not in (None, actor.brain.share_sessions):
        details = _audit_details(actor.brain, {"share_sessions": shares})
        switch_sharing(actor.brain, on=shares)
    details |= _audit_details(before, changes)
    audit.record(actor, "policy.set_capture", actor.brain, **details)
    from_the_start = {"applied": False, "applied_through": None}
    CapturePolicy.objects.update_or_create(brain=actor.brain, defaults=changes | from_the_start)
    async_task("memory.tasks.enforce_policies")
    return show_policies(actor, payload)


def set_learning_policy(actor: Actor, payload: schemas.SetLearningInput) -> schemas.PoliciesOutput:
    return _set_on_brain(actor, "policy.set_learning", payload)


def set_budgets(actor: Actor, payload: schemas.SetBudgetsInput) -> schemas.PoliciesOutput:
    return _set_on_brain(actor, "policy.set_budgets", payload)


def _set_on_brain(actor: Actor, action: str, payload: WriteInput) -> schemas.PoliciesOutput:
    changes = _changes(payload)
    audit.record(actor, action, actor.brain, **_audit_details(actor.brain, changes))
    for name, value in changes.items():
        setattr(actor.brain, name, value)
    actor.brain.save(update_fields=changes)
    return show_policies(actor, payload)


def set_model_policy(actor: Actor, payload: schemas.SetModelInput) -> schemas.PoliciesOutput:
    changes = _changes(payload)
    lock_grants()
    before = model_policy_of(actor.brain)
    if payload.provider:
        if (grant := grants_of(actor.brain).get(payload.provider)) is None:
            raise NotFound(
                f"This Brain has no provider '{payload.provider}'. An administrator adds "
                "providers, and grants them to Brains, under Administration."
            )
        changes["provider"] = grant.provider
        changes.setdefault("daily_tokens", min(before.daily_tokens, grant.daily_tokens))
    policy, _ = ModelPolicy.objects.update_or_create(brain=actor.brain, defaults=changes)
    if policy.enabled:
        check_within_grant(policy)
    audit.record(actor, "policy.set_model", actor.brain, **_audit_details(before, changes))
    if policy.enabled:
        _resume(policy)
    else:
        release_claims(actor.brain.model_work.all())
    if (policy.provider_id, policy.model) != (before.provider_id, before.model):
        # What one model could not do says nothing about the next.
        ModelPolicy.objects.filter(pk=policy.pk).update(was_cut_off=False)
        backlog.reset_failed_work(policy.brain_id)
    return show_policies(actor, payload)


def set_recall_policy(actor: Actor, payload: schemas.SetRecallInput) -> schemas.RecallPolicyOutput:
    changes = _audit_details(actor.brain, {"recall_threshold": payload.threshold})
    actor.brain.recall_threshold = payload.threshold
    actor.brain.save(update_fields=["recall_threshold"])
    audit.record(actor, "policy.set_recall", actor.brain, **changes)
    return show_recall_policy(actor, payload)


def retry_model(actor: Actor, payload: WriteInput) -> schemas.PoliciesOutput:
    policy = ModelPolicy.objects.filter(brain=actor.brain, enabled=True).first()
    if policy is None:
        raise Invalid("Learning with a model is off in this Brain, so there is nothing to retry.")
    backlog.reset_failed_work(policy.brain_id)
    _resume(policy)
    audit.record(actor, "policy.retry_model", actor.brain)
    return show_policies(actor, payload)


def _resume(policy: ModelPolicy) -> None:
    policy.paused_until = timezone.now()
    policy.save(update_fields=["paused_until"])
    deferred = backlog.open_work().filter(brain=policy.brain_id).exclude(deferred_until=None)
    deferred.update(deferred_until=None)
    backlog.queue_model_job(policy)


def _changes(payload: WriteInput) -> dict[str, Any]:
    return payload.model_dump(mode="json", exclude_none=True, exclude={"task", "request_id"})


def _audit_details(row: Model, changes: dict[str, Any]) -> dict[str, audit.Detail]:
    """Say what changes, from and to. Patterns are only counted, since the log is never erased."""
    before = {name: getattr(row, name) for name in changes}
    details = audit.changes(before, changes)
    for name in details.keys() & {"excluded_tools", "excluded_paths"}:
        old, new = set(before[name]), set(changes[name])
        added, removed = len(new - old), len(old - new)
        details[name] = f"{len(old)} → {len(new)} ({added} added, {removed} removed)"
    return details


def enforce_policies() -> None:
    """Apply changed capture policies to stored sessions, and delete what has expired."""
    for brain_id in CapturePolicy.objects.filter(applied=False).values_list("brain", flat=True):
        while _apply_to_next_sessions(brain_id):
            pass
    for brain in Brain.objects.all():
        _expire_sessions(brain)
    merge_term_counts()  # Until then they hold the words of what was removed.
    StoredResult.objects.filter(created_at__lt=timezone.now() - _RETRY_WINDOW).delete()


@transaction.atomic
def _apply_to_next_sessions(brain_id: int) -> bool:
    """Apply a changed policy to some stored sessions, and return whether more may be left.

    Each batch is committed with its place, so a job that runs out of time has not worked in vain.
    """
    policy = CapturePolicy.objects.select_for_update().filter(pk=brain_id, applied=False).first()
    if policy is None:
        return False
    sessions = Session.objects.filter(source__brain=brain_id, expired_at=None).order_by("pk")
    if policy.applied_through:
        sessions = sessions.filter(pk__gt=policy.applied_through)
    batch = list(sessions.select_related("source")[:SESSIONS_AT_ONCE])
    for session in batch:
        passages = list(session.source.passages.all())
        excluded = [passage.pk for passage in passages if is_excluded(policy, passage)]
        shortened = [passage for passage in passages if truncate(policy, passage)]
        Passage.objects.bulk_update(shortened, ["text"])
        Passage.objects.filter(pk__in=excluded).delete()
        reindex_passages([passage.pk for passage in shortened], text_changed=True)
        if excluded:
            retitle_session(session.source)
    policy.applied = len(batch) < SESSIONS_AT_ONCE
    policy.applied_through = None if policy.applied else batch[-1].pk
    policy.save(update_fields=["applied", "applied_through"])
    return not policy.applied


def _expire_sessions(brain: Brain) -> None:
    cutoff = timezone.now() - timedelta(days=capture_policy_of(brain).retention_days)
    # A session that is still to be learned from is kept until it has been.
    work = backlog.open_work()
    unlearned = work.filter(source=OuterRef("source"), brain__model_policy__enabled=True)
    sessions = Session.objects.filter(source__brain=brain, expired_at=None, learn_due_at=None)
    old = sessions.filter(received_at__lt=cutoff).exclude(Exists(unlearned))
    for session in old.select_related("source"):
        with transaction.atomic():
            advisory_lock(Lock.SESSION, session.task_id)
            if old.filter(pk=session.pk).exists():
                _expire(session)


def _expire(session: Session) -> None:
    """Delete a session. If claims cite it, keep its source without any text."""
    source = session.source
    audit.record_by_server(source.brain_id, "session.expire", source)
    if not source.citations.exists():
        source.delete()
        return
    source.passages.all().delete()
    source.model_work.all().delete()
    source.title = UNTITLED
    source.save(update_fields=["title"])
    session.expired_at = timezone.now()
    session.save(update_fields=["expired_at"])
