"""What each session works on, the warnings that it has had, and notes between sessions."""

import uuid
from collections.abc import Iterable, Iterator

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models

from brains.models import Brain, Repository, Task


class Presence(models.Model):
    """What a task lets its peers see. It is live until its lease ends or its task closes."""

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="presence")
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    host = models.CharField(max_length=40, blank=True)
    repository = models.ForeignKey(Repository, models.CASCADE, null=True, related_name="+")
    checkout = models.CharField(
        max_length=64, blank=True, help_text="A key for its folder, where that has no repository."
    )
    environment = models.CharField(max_length=60, blank=True)
    branch = models.CharField(max_length=200, blank=True)
    goal = models.CharField(max_length=200, blank=True, help_text="Announced, never from a prompt.")
    planned = ArrayField(models.CharField(max_length=500), default=list)
    edited = ArrayField(models.CharField(max_length=500), default=list)
    started_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["brain", "expires_at"])]

    def __str__(self) -> str:
        return f"Presence {str(self.pk)[:8]}"

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys([*self.edited, *self.planned]))


class Alert(models.Model):
    """A record that a task was warned of a peer at a path, so that it is warned only once."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="+")
    peer = models.ForeignKey(Presence, models.CASCADE, related_name="+")
    path = models.CharField(max_length=500)
    in_subagent = models.BooleanField(
        help_text="What a subagent is told, its session has not heard."
    )
    delivery = models.CharField(
        max_length=64, blank=True, help_text="The key of the hook's request."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["task", "peer", "path", "in_subagent"], name="alert_unique"
            )
        ]

    def __str__(self) -> str:
        return self.path


class Note(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    sender = models.ForeignKey(Presence, models.CASCADE, related_name="sent")
    recipient = models.ForeignKey(Presence, models.CASCADE, related_name="notes")
    number = models.PositiveIntegerField(help_text="Its place in the recipient's inbox.")
    text = models.TextField()
    sent_at = models.DateTimeField(auto_now_add=True)
    delivered_at = models.DateTimeField(null=True, help_text="When a hook handed it over.")
    delivery = models.CharField(
        max_length=64, blank=True, help_text="The key of that hook's request."
    )
    acknowledged_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["recipient", "number"], name="note_number_unique")
        ]

    def __str__(self) -> str:
        return f"Note {self.number}"


def overlapping(paths: Iterable[str], others: Iterable[str]) -> list[str]:
    """Return those of `paths` that are one of `others`, or lie above or below one."""
    paths, exact = tuple(paths), set(others)
    # A team works on thousands of files, of which few begin like one of these.
    alike = (other for other in exact if other.startswith(paths))
    above = {folder for other in alike for folder in _with_folders(other)}
    return [path for path in paths if path in above or not exact.isdisjoint(_with_folders(path))]


def _with_folders(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]
