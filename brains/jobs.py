from datetime import datetime

from django_q.brokers.orm import ORM
from django_q.models import OrmQ
from django_q.tasks import async_task


class _Delayed(ORM):  # type: ignore[misc]
    """Workers take a job once its lock has passed, so a lock in the future is a delay."""

    def __init__(self, until: datetime) -> None:
        super().__init__()
        self.until = until

    def enqueue(self, task: str) -> int:
        return int(OrmQ.objects.create(key=self.list_key, payload=task, lock=self.until).pk)


def enqueue_at(moment: datetime, function: str, *ids: str | int) -> None:
    """Like `async_task`, for later. Django-q2 looks at its own schedules only twice a minute."""
    async_task(function, *ids, broker=_Delayed(moment))
