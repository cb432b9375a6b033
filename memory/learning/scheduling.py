"""When a session is learned from: at the end of a turn, or once it has gone quiet."""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from memory.models import Session


def schedule_learning(session: Session, *, now: bool) -> None:
    """Set the session's due time, which the caller saves in the same transaction as the job."""
    moment = timezone.now()
    if now:
        session.learn_due_at = moment
        queue_learning(session)
    elif session.learn_due_at is None or session.learn_due_at > moment:
        session.learn_due_at = moment + timedelta(seconds=settings.QUIET_SECONDS)


def queue_learning(session: Session) -> None:
    async_task("memory.tasks.learn_session", str(session.pk))


def due_sessions() -> QuerySet[Session]:
    return Session.objects.filter(learn_due_at__lte=timezone.now())
