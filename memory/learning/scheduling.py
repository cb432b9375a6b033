"""When a session is learned from: at the end of a turn, or once it has gone quiet."""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from brains.jobs import enqueue_at
from memory.models import Session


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
