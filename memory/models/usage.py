"""How claims are used, and what their users say about them."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from brains.models import Task
from memory.models.claims import Claim


class Use(models.Model):
    """A claim was opened, or said to have helped. Each row counts once in its `use_count`."""

    claim = models.ForeignKey(Claim, models.CASCADE, related_name="uses", db_index=False)
    key = models.CharField(max_length=40, help_text="A task's id, or else a user's and the day.")
    opened_at = models.DateTimeField(null=True, help_text="Null if it only helped.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["claim", "key"], name="use_unique")]

    def __str__(self) -> str:
        return f"Use {self.pk}"


class Feedback(models.Model):
    """A user's latest verdict on a claim."""

    class Verdict(models.TextChoices):
        HELPED = "helped"
        OUTDATED = "outdated"
        WRONG = "wrong"

    claim = models.ForeignKey(Claim, models.CASCADE, related_name="feedback", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    task = models.ForeignKey(Task, models.SET_NULL, null=True, related_name="+")
    verdict = models.CharField(max_length=10, choices=Verdict)
    reason = models.TextField(blank=True)
    by_agent = models.BooleanField(default=False)
    is_dismissed = models.BooleanField(default=False, help_text="A reviewer kept the claim.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["created_at", "id"]
        verbose_name_plural = "feedback"
        constraints = [models.UniqueConstraint(fields=["claim", "user"], name="feedback_unique")]

    def __str__(self) -> str:
        return f"Feedback {self.pk}"

    @property
    def is_open_dispute(self) -> bool:
        return self.verdict != self.Verdict.HELPED and not self.is_dismissed


def open_disputes() -> models.QuerySet[Feedback]:
    """Return the verdicts of outdated or wrong that no reviewer has dismissed."""
    return Feedback.objects.filter(is_dismissed=False).exclude(verdict=Feedback.Verdict.HELPED)
