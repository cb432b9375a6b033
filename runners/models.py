from django.conf import settings
from django.db import models

from brains.models import Brain, Task, Token


class Pairing(models.Model):
    """A device that waits for its user's approval in the browser."""

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        DENIED = "denied"

    device_code_digest = models.CharField(max_length=64, unique=True)
    user_code = models.CharField(max_length=9, unique=True)
    device_name = models.CharField(max_length=100)
    device_key = models.CharField(max_length=64, blank=True)
    kind = models.CharField(max_length=10, choices=Token.Kind)
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    brain = models.ForeignKey(Brain, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.device_name


class Coverage(models.Model):
    """Which part of a session has been stored, so that backfill adds only the rest.

    A hook and a transcript give one event different ids, and this outlives expired passages.
    """

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="+")
    live_turns = models.JSONField(default=list, help_text="[start, end] of each, in Unix time.")
    backfilled_until = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Coverage of {self.task_id}"
