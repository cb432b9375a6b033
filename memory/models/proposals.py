"""Proposed pages and edits. They have no source, so nothing recalls or cites them."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from brains.models import Brain, Task
from memory.models.pages import Page
from memory.models.sources import Source


class Proposal(models.Model):
    """A page as someone would have it. It repeats its base and result, so is erased with either."""

    class Status(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        DECLINED = "declined"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="proposals")
    page = models.ForeignKey(
        Page, models.CASCADE, null=True, related_name="proposals", help_text="None if it is new."
    )
    base = models.ForeignKey(
        Source, models.CASCADE, null=True, related_name="+", help_text="The revision it changes."
    )
    is_base_assumed = models.BooleanField(
        default=False, help_text="It replaces a whole page, and did not say which revision it read."
    )
    parent = models.ForeignKey(
        Page, models.SET_NULL, null=True, related_name="+", help_text="Where a new page would go."
    )
    title = models.CharField(max_length=200)
    text = models.TextField(blank=True)
    note = models.TextField(blank=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    by_agent = models.BooleanField()
    task = models.ForeignKey(Task, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN)
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    decided_at = models.DateTimeField(null=True)
    result = models.ForeignKey(
        Source, models.CASCADE, null=True, related_name="+", help_text="The revision it became."
    )

    class Meta:
        indexes = [models.Index(fields=["brain"], condition=Q(status="open"), name="proposal_open")]

    def __str__(self) -> str:
        return f"Proposal {str(self.pk)[:8]}"

    def get_absolute_url(self) -> str:
        return reverse("proposal", args=[self.brain.slug, self.pk])

    @property
    def proposer(self) -> str:
        return f"{self.author.username}'s agent" if self.by_agent else self.author.username
