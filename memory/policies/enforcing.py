"""The scheduled side of policies: retention, and applying a changed policy to what is stored."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from brains import audit
from brains.locks import hold_until_commit
from brains.models import Brain, StoredResult
from memory.llm.backlog import open_work
from memory.models import CapturePolicy, Passage, Session
from memory.policies.capture import cut_to_size, is_excluded
from memory.policies.selectors import capture_policy_of
from memory.recall.indexing import reindex_passages
from memory.recall.tallies import merge_tallies
from memory.sources.capture import UNTITLED, name_session

_RETRY_WINDOW = timedelta(days=30)


def enforce_policies() -> None:
    for policy in CapturePolicy.objects.filter(applied=False):
        _apply_to_stored(policy)
    for brain in Brain.objects.all():
        _expire_sessions(brain)
    merge_tallies()  # Until then they hold the words of what was removed.
    StoredResult.objects.filter(created_at__lt=timezone.now() - _RETRY_WINDOW).delete()


@transaction.atomic
def _apply_to_stored(policy: CapturePolicy) -> None:
    policy = CapturePolicy.objects.select_for_update().get(pk=policy.pk)
    sessions = Session.objects.filter(source__brain=policy.brain_id, expired_at=None)
    for session in sessions.select_related("source").iterator():
        passages = list(session.source.passages.all())
        excluded = [passage.pk for passage in passages if is_excluded(policy, passage)]
        shortened = [passage for passage in passages if cut_to_size(policy, passage)]
        Passage.objects.bulk_update(shortened, ["text"])
        Passage.objects.filter(pk__in=excluded).delete()
        reindex_passages([passage.pk for passage in shortened], text_changed=True)
        if excluded:
            name_session(session.source)
    policy.applied = True
    policy.save(update_fields=["applied"])


def _expire_sessions(brain: Brain) -> None:
    cutoff = timezone.now() - timedelta(days=capture_policy_of(brain).retention_days)
    # A session that is still to be learned from is kept until it has been.
    unlearned = open_work().filter(source=OuterRef("source"), brain__model_policy__enabled=True)
    old = Session.objects.filter(
        source__brain=brain, received_at__lt=cutoff, expired_at=None, learn_due_at=None
    ).exclude(Exists(unlearned))
    for session in old.select_related("source"):
        with transaction.atomic():
            hold_until_commit("session", session.task_id)
            if old.filter(pk=session.pk).exists():
                _expire(session)


def _expire(session: Session) -> None:
    """Citations hold their own quotes, so they need only the source's empty shell."""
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
