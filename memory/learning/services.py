"""Learn from a session by rule, at the end of a turn or once the session has gone quiet.

Uploads do not wait for learning. It holds the lock on the Brain's claims, which keeps out erasure
and other jobs, and locks the session's row only for a moment, to read and to record its progress.
"""

from datetime import timedelta
from itertools import chain
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from brains.access import personal_brain_of
from brains.core.database import enqueue_at
from brains.core.rows import find_row, update_row
from brains.core.sql import columns_of, fetch_prepared, instance_from
from brains.models import Brain
from memory.claims.recording import recheck_claims
from memory.claims.revising import lock_claims
from memory.learning.findings import fetch_passages, record_finding
from memory.learning.fixes import find_fixes
from memory.learning.handovers import is_substantial, write_handover
from memory.learning.statements import find_changes, statements_in
from memory.llm.backlog import queue_windows
from memory.models import Claim, Passage, Session, Source
from memory.search.sql import fetch, prefer_indexes

# The columns that `schedule_learning` sets.
SCHEDULE = ("learn_due_at", "quiet_check_at")

# A Brain's claims are locked for one batch at a time, so that other writers get their turn.
_BATCH_PASSAGES = 60
# How far back a failure may lie from the run that proves its fix.
_PASSAGES_OF_CONTEXT = 120
_UPLOAD_DELAY = timedelta(hours=1)

_SESSION = f"""
    SELECT {columns_of(Session, "session")}, {columns_of(Source, "source")}
    FROM memory_session session JOIN memory_source source ON source.id = session.source_id
    WHERE session.source_id = %s
"""
_LOCKED_SESSION = f"{_SESSION} FOR NO KEY UPDATE OF session"
# A fix lies within one turn, so nothing is read from before the prompt that the batch follows.
_BATCH_WITH_CONTEXT = f"""
    WITH recent AS (
        SELECT * FROM memory_passage
        WHERE source_id = %(source)s
            AND position >= %(start)s - {_PASSAGES_OF_CONTEXT} AND position < %(end)s
    ), opening AS (
        SELECT at, position FROM recent
        WHERE kind = 'prompt'
            AND (at, position) <= ALL(SELECT at, position FROM recent WHERE position >= %(start)s)
        ORDER BY at DESC, position DESC LIMIT 1
    )
    SELECT {columns_of(Passage, "recent")} FROM recent
    WHERE NOT EXISTS (SELECT FROM opening WHERE (recent.at, recent.position) < (at, position))
    ORDER BY at, position
"""
_HAS_HELD_CLAIM = "SELECT 1 FROM memory_claim WHERE author_id = %s AND status = 'held' LIMIT 1"


def schedule_learning(session: Session, *, now: bool) -> None:
    """Set when the session is due. The caller holds its row's lock, and saves `SCHEDULE`."""
    # If it is due, its job is waiting for a worker or running, and will see these events too.
    has_job = _is_due(session)
    if now:
        session.learn_due_at = timezone.now()
        if not has_job:
            queue_learning(session)
    elif not has_job:
        session.learn_due_at = timezone.now() + timedelta(seconds=settings.QUIET_SECONDS)
        _queue_quiet_check(session)


def queue_learning(session: Session) -> None:
    assert session.learn_due_at is not None
    enqueue_at(session.learn_due_at, "memory.tasks.learn_session", str(session.pk))


def due_sessions() -> QuerySet[Session]:
    return Session.objects.filter(learn_due_at__lte=timezone.now())


def learn_from_session(source_id: UUID) -> None:
    """Run the rules over what is new in a session. A second run finds nothing new."""
    with transaction.atomic():
        # The lock waits for an upload in progress, which may be counting on this job.
        session = _read(_LOCKED_SESSION, source_id)
    while session and _is_due(session):
        source = session.source
        personal = find_row(Brain, owner_id=source.author_id)
        brains = [source.brain_id, (personal or personal_brain_of(source.author)).pk]
        session = _learn_batch(source_id, brains)
    if session and session.learn_due_at:
        _queue_quiet_check(session)
        update_row(session, "quiet_check_at")


def _read(statement: str, source_id: UUID) -> Session | None:
    if not (rows := fetch_prepared(statement, [source_id])):
        return None
    row = iter(rows[0])
    session = instance_from(Session, row)
    session.source = instance_from(Source, row)
    return session


def _is_due(session: Session) -> bool:
    return session.learn_due_at is not None and session.learn_due_at <= timezone.now()


def _queue_quiet_check(session: Session) -> None:
    """Queue a job for the due time, unless one will come by then and queue itself again."""
    assert session.learn_due_at is not None
    queued_for = session.quiet_check_at
    if not (queued_for and timezone.now() < queued_for <= session.learn_due_at):
        session.quiet_check_at = session.learn_due_at
        queue_learning(session)


@transaction.atomic
@prefer_indexes()
def _learn_batch(source_id: UUID, brains: list[int]) -> Session | None:
    """Learn from the next passages, and return the session, which is still due if more wait."""
    lock_claims(*brains)
    # Read afresh: another job, an erasure or a merge may have held the lock.
    session = _read(_SESSION, source_id)
    if session is None or not _is_due(session):
        return session
    source, start = session.source, session.learned_count
    session.learned_count = end = min(start + _BATCH_PASSAGES, session.passage_count)
    _apply_rules(source, start, end)
    if end < session.passage_count:
        update_row(session, "learned_count")
        return session
    if is_substantial(session):
        write_handover(session)
    _recheck_held_claims(session, brains)
    return _finish(session)


def _apply_rules(source: Source, start: int, end: int) -> None:
    """Record what the passages at these positions teach, and queue them for the model."""
    passages = fetch_passages(_BATCH_WITH_CONTEXT, source, start=start, end=end)
    fresh = [passage for passage in passages if passage.position >= start]
    prompts = [passage for passage in fresh if passage.kind == Passage.Kind.PROMPT]
    statements = chain.from_iterable(map(statements_in, prompts))
    for finding in chain(statements, find_changes(source, prompts), find_fixes(passages)):
        if any(passage.position >= start for passage in finding.passages):
            record_finding(source, finding, Claim.Proposer.RULE)
    queue_windows(source, fresh)


def _recheck_held_claims(session: Session, brains: list[int]) -> None:
    """Check the author's held claims again, since this session's late events may support them."""
    author_id = session.source.author_id
    if not fetch(_HAS_HELD_CLAIM, [author_id]):
        return
    own_claims = Claim.objects.filter(author=author_id, brain__in=brains)
    names_no_session = Q(task__session=None, created_at__gte=timezone.now() - _UPLOAD_DELAY)
    waiting = own_claims.filter(Q(task=session.task_id) | names_no_session)
    recheck_claims(waiting, session.source.passages.all())


def _finish(learned: Session) -> Session | None:
    """Record the progress, and schedule what has been uploaded meanwhile."""
    if (session := _read(_LOCKED_SESSION, learned.pk)) is None:
        return None
    session.learned_count = learned.learned_count
    # The end of another turn has moved the due time, and the session then stays due.
    if session.learn_due_at == learned.learn_due_at:
        session.learn_due_at = None
        if session.passage_count > session.learned_count:
            schedule_learning(session, now=False)
    update_row(session, "learned_count", *SCHEDULE)
    return session
