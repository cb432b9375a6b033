"""Learn from a session by rule, at the end of a turn or once the session has gone quiet."""

from datetime import timedelta
from itertools import chain
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from brains.access import personal_brain_of
from brains.core.database import Lock, advisory_lock, enqueue_at
from memory.claims.recording import recheck_claims
from memory.claims.revising import lock_claims
from memory.learning.findings import record_finding
from memory.learning.fixes import find_fixes
from memory.learning.handovers import is_substantial, write_handover
from memory.learning.statements import find_changes, statements_in
from memory.llm.backlog import queue_windows
from memory.models import Claim, Passage, Session

# A Brain's claims are locked for one batch at a time, so that other writers get their turn.
_BATCH_PASSAGES = 60
# How far back a failure may lie from the run that proves its fix.
_PASSAGES_OF_CONTEXT = 120
_UPLOAD_DELAY = timedelta(hours=1)


def schedule_learning(session: Session, *, now: bool) -> None:
    """Set the session's due time, which the caller saves in the same transaction as the job."""
    moment, was_due_at = timezone.now(), session.learn_due_at
    if was_due_at and was_due_at <= moment:
        return  # Its job is waiting for a worker, and will see these events too.
    session.learn_due_at = moment + timedelta(seconds=0 if now else settings.QUIET_SECONDS)
    # A job that finds the time put off queues itself again, so one is enough.
    if now or was_due_at is None:
        queue_learning(session)


def queue_learning(session: Session) -> None:
    assert session.learn_due_at is not None
    enqueue_at(session.learn_due_at, "memory.tasks.learn_session", str(session.pk))


def due_sessions() -> QuerySet[Session]:
    return Session.objects.filter(learn_due_at__lte=timezone.now())


def learn_from_session(source_id: UUID) -> None:
    """Run the rules over what is new in a session. A second run finds nothing new."""
    while _learn_batch(source_id):
        pass


@transaction.atomic
def _learn_batch(source_id: UUID) -> bool:
    """Learn from the next passages, and return whether more are waiting."""
    sessions = Session.objects.filter(pk=source_id)
    advisory_lock(Lock.SESSION, sessions.values_list("task", flat=True).first())
    session = sessions.select_related("source__author", "source__brain").first()
    if session is None or session.learn_due_at is None:
        return False
    if session.learn_due_at > timezone.now():
        queue_learning(session)
        return False
    source, start = session.source, session.learned_count
    end = min(start + _BATCH_PASSAGES, session.passage_count)
    brains = [source.brain_id, personal_brain_of(source.author).pk]
    lock_claims(*brains)
    window = source.passages.filter(position__range=(start - _PASSAGES_OF_CONTEXT, end - 1))
    passages = list(window.order_by("at", "position"))
    fresh = [passage for passage in passages if passage.position >= start]
    prompts = [passage for passage in fresh if passage.kind == Passage.Kind.PROMPT]
    statements = chain.from_iterable(map(statements_in, prompts))
    for finding in chain(statements, find_changes(source, prompts), find_fixes(passages)):
        if any(passage.position >= start for passage in finding.passages):
            record_finding(source, finding, Claim.Proposer.RULE)
    queue_windows(source, fresh)
    if end < session.passage_count:
        sessions.update(learned_count=end)
        return True
    if is_substantial(session):
        write_handover(session)
    # This session's late events may support claims that were held.
    own_claims = Claim.objects.filter(author=source.author, brain__in=brains)
    names_no_session = Q(task__session=None, created_at__gte=timezone.now() - _UPLOAD_DELAY)
    waiting = own_claims.filter(Q(task=session.task_id) | names_no_session)
    recheck_claims(waiting, source.passages.all())
    sessions.update(learned_count=end, learn_due_at=None)
    return False
