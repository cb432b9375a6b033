"""Share sessions with every member, by a Brain's policy or by their author's choice."""

from datetime import datetime

from django.utils import timezone

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, Invalid
from brains.models import Brain, Task
from memory.access import access_source, is_private
from memory.claims.revising import lock_claims
from memory.models import IndexPartition, SharedBy, Source
from memory.search.index import reindex_passages
from memory.sources import schemas
from memory.sources.selectors import describe_source


def share_session(actor: Actor, payload: schemas.ShareInput) -> schemas.SourceOutput:
    source = access_source(actor, payload.id)
    if source.kind != Source.Kind.SESSION:
        raise Invalid("Only a session is private. Every member can read this already.")
    if source.author != actor.user:
        raise Forbidden("Only its author may share a session, or make it private.")
    set_shared_by(source, SharedBy.AUTHOR if payload.shared else "")
    audit.record(actor, "session.share" if payload.shared else "session.unshare", source)
    return describe_source(source)


def set_shared_by(source: Source, shared_by: str) -> None:
    advisory_lock(Lock.SESSION, source.session.task_id)
    lock_claims(source.brain_id)  # A change to a claim reindexes the passages that it cites.
    source.shared_by = shared_by
    source.save(update_fields=["shared_by"])
    # Its entries move to the partition of their new audience.
    reindex_passages(source.passages.values_list("pk", flat=True), text_changed=True)


def switch_sharing(brain: Brain, *, on: bool) -> None:
    """Turn the policy on or off. Either way, the sessions that it had shared become private."""
    brain.share_sessions, brain.sharing_changed_at = on, timezone.now()
    brain.save(update_fields=["share_sessions", "sharing_changed_at"])
    for model in (Source, IndexPartition):
        model.objects.filter(brain=brain, shared_by=SharedBy.BRAIN).update(shared_by="")


def begins_shared(brain: Brain, task: Task, began_at: datetime) -> bool:
    """Return whether the Brain shared sessions when this one began, so that its user was told."""
    since = brain.sharing_changed_at or brain.created_at
    return brain.share_sessions and min(task.created_at, began_at) >= since


def is_shared(brain: Brain, task: Task) -> bool:
    """Return whether members can read what the task's session captures next."""
    if source := brain.sources.filter(session__task=task).select_related("brain").first():
        return not is_private(source)
    return begins_shared(brain, task, timezone.now())
