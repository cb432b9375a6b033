import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse

from brains.models import Brain, Repository, Token
from memory.models import Source
from tools.models.connections import Connection, Runner


class State(models.TextChoices):
    AWAITING_APPROVAL = "awaiting_approval"
    QUEUED = "queued"
    CLAIMED = "claimed"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    TOOL_ERROR = "tool_error"
    UNKNOWN = "unknown"
    FAILED = "failed"
    REFUSED = "refused"
    CANCELLED = "cancelled"


class Call(models.Model):
    """Nothing is sent before `running` is committed, and from there no state leads back."""

    UNSENT = (State.AWAITING_APPROVAL, State.QUEUED, State.CLAIMED)
    OPEN = (*UNSENT, State.RUNNING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="calls")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    token = models.ForeignKey(Token, models.SET_NULL, null=True, related_name="+")
    connection = models.ForeignKey(Connection, models.SET_NULL, null=True, related_name="calls")
    connection_name = models.CharField(max_length=60)
    tool = models.CharField(max_length=200)
    # JSON as text, since jsonb would reorder keys and rewrite numbers.
    arguments = models.TextField(blank=True)
    result = models.TextField(blank=True)
    truncated = models.BooleanField(default=False)
    repository = models.ForeignKey(Repository, models.SET_NULL, null=True, related_name="+")
    environment = models.CharField(max_length=60, blank=True)
    seal = models.CharField(max_length=64, help_text="Of its address, definition and arguments.")
    state = models.CharField(max_length=20, choices=State)
    message = models.TextField(blank=True)
    approved_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    runner = models.ForeignKey(Runner, models.SET_NULL, null=True, related_name="calls")
    fence = models.PositiveIntegerField(default=0, help_text="Goes up with each claim.")
    due_at = models.DateTimeField(help_text="When its lease, or its wait, is over.")
    cancel_requested = models.BooleanField(default=False)
    late_state = models.CharField(max_length=20, blank=True, help_text="What a late result says.")
    settled_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    source = models.ForeignKey(Source, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ["view"]
        indexes = [
            models.Index(fields=["brain", "-created_at"], name="call_newest"),
            models.Index(fields=["connection", "user", "-created_at"], name="call_rate"),
            models.Index(fields=["brain", "user"], condition=Q(finished_at=None), name="call_open"),
            models.Index(fields=["runner"], condition=Q(finished_at=None), name="call_for_runner"),
        ]

    def __str__(self) -> str:
        return f"Call {str(self.pk)[:8]}"

    def get_absolute_url(self) -> str:
        return reverse("call", args=[self.brain.slug, self.pk])
