"""The job queue. Arguments, results and tracebacks are never shown: they may quote a session."""

import re
import sys
from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest
from django.utils import timezone
from django_q.models import Failure, OrmQ, Schedule, Success
from django_q.tasks import async_task

from brains import audit
from brains.core.admin import ConditionFilter, ConsoleAdmin, ReadOnly, badge
from brains.core.portal import signed_in

admin.site.unregister([Failure, OrmQ, Schedule, Success])


class DueFilter(ConditionFilter):
    title = parameter_name = "state"
    conditions = {
        "waiting": ("Waiting", Q(lock__lte=Now())),
        "held": ("Running or delayed", Q(lock__gt=Now())),
    }


@admin.register(OrmQ)
class QueuedJobAdmin(ReadOnly, ConsoleAdmin):
    heading = "Queued jobs"
    list_display = ["func", "state", "due"]
    fields = ["func", "state", "due"]
    list_filter = [DueFilter]
    ordering = ["lock"]

    def state(self, job: OrmQ) -> str:
        is_held = job.lock and job.lock > timezone.now()
        return badge("Running or delayed") if is_held else badge("Waiting", "warn")

    @admin.display(description="Free to take from", ordering="lock")
    def due(self, job: OrmQ) -> Any:
        return job.lock


@admin.register(Success)
class FinishedJobAdmin(ReadOnly, ConsoleAdmin):
    heading = "Finished jobs"
    list_display = ["func", "stopped", "seconds", "attempt_count"]
    list_filter = ["stopped", "func"]
    search_fields = ["func", "name"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*self.list_display, "started", "name"]

    def seconds(self, job: Success) -> str:
        return f"{job.time_taken():.2f}"


@admin.register(Failure)
class FailedJobAdmin(FinishedJobAdmin):
    heading = "Failed jobs"
    list_display = ["func", "error", "stopped", "seconds", "attempt_count"]
    actions = ["retry", "discard"]

    def error(self, job: Failure) -> str | None:
        """Return the name of the exception's class, checked so that no message passes for one."""
        for name in reversed(re.findall(r"^([\w.]+)(?::|$)", str(job.result), re.MULTILINE)):
            module, _, attribute = name.rpartition(".")
            found = getattr(sys.modules.get(module or "builtins"), "__dict__", {}).get(attribute)
            if isinstance(found, type) and issubclass(found, BaseException):
                return found.__name__
        return None

    @admin.action(description="Retry the selected jobs", permissions=["administer"])
    @transaction.atomic
    def retry(self, request: HttpRequest, jobs: QuerySet[Failure]) -> None:
        taken = self._take(request, jobs, "job.retry")
        for job in taken:
            async_task(job.func, *job.args or (), **job.kwargs or {})
        self.message_user(request, f"Queued again: {len(taken)}.", messages.SUCCESS)

    @admin.action(description="Discard the selected failures", permissions=["administer"])
    @transaction.atomic
    def discard(self, request: HttpRequest, jobs: QuerySet[Failure]) -> None:
        taken = self._take(request, jobs, "job.discard")
        self.message_user(request, f"Discarded: {len(taken)}.", messages.SUCCESS)

    def _take(self, request: HttpRequest, jobs: QuerySet[Failure], action: str) -> list[Failure]:
        """Lock, audit and delete the failures, so that a second click finds nothing."""
        taken = list(jobs.select_for_update())
        for job in taken:
            audit.record_in_admin(signed_in(request), action, job, function=job.func)
        ids = {job.pk for job in taken}
        Failure.objects.filter(pk__in=ids).delete()
        # The broker keeps a failed job, to try it again by itself.
        kept = [row.pk for row in OrmQ.objects.iterator() if row.task_id() in ids]
        OrmQ.objects.filter(pk__in=kept).delete()
        return taken


# Read-only, because a schedule may name any function, and a worker would then run it.
@admin.register(Schedule)
class ScheduleAdmin(ReadOnly, ConsoleAdmin):
    heading = "Scheduled jobs"
    list_display = ["name", "func", "schedule_type", "minutes", "next_run"]
    fields = ["name", "func", "schedule_type", "minutes", "next_run"]
    list_filter = ["schedule_type"]
    search_fields = ["name", "func"]
    actions = ["run_now"]

    @admin.action(description="Run the selected jobs now", permissions=["administer"])
    @transaction.atomic
    def run_now(self, request: HttpRequest, schedules: QuerySet[Schedule]) -> None:
        for schedule in schedules:
            audit.record_in_admin(signed_in(request), "job.run", schedule, function=schedule.func)
        count = schedules.update(next_run=timezone.now())
        self.message_user(request, f"Due within half a minute: {count}.", messages.SUCCESS)
