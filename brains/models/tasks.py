"""Tasks, which are units of agents' work, and their scopes."""

import uuid

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from brains.models.brains import Brain


class Task(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="tasks")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tasks")
    title = models.CharField(max_length=200, blank=True)
    session_key = models.CharField(
        max_length=250, blank=True, help_text="The host and its session id, for a plugin's task."
    )
    branch = models.CharField(
        max_length=200, blank=True, help_text="Where its session now works, unless on the default."
    )
    folder = models.CharField(
        max_length=500, blank=True, help_text="The package in which its session began."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["brain", "user", "session_key"],
                condition=~Q(session_key=""),
                name="one_task_per_session",
            )
        ]

    def __str__(self) -> str:
        return f"Task {str(self.id)[:8]}"


class TaskScope(models.Model):
    """A snapshot of a task's scope. A trigger refuses updates: a change adds the next number."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    task = models.ForeignKey(Task, models.CASCADE, related_name="scopes")
    number = models.PositiveIntegerField()
    repositories = ArrayField(models.CharField(max_length=300), default=list)
    environment = models.CharField(max_length=60, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["task", "number"], name="task_scope_number_unique")
        ]

    def __str__(self) -> str:
        return f"Scope {self.number}"
