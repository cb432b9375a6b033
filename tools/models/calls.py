"""Tool calls, and the runners that make them."""

import uuid
from datetime import timedelta

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from brains.models import Brain, Device, Repository, Token
from memory.models import Source
from tools.models.connections import Connection


class Runner(models.Model):
    """A process that runs calls for the whole Brain or, if it has no name, for its own device."""

    ONLINE_FOR = timedelta(seconds=30)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="runners")
    name = models.SlugField(max_length=60, blank=True)
    device = models.ForeignKey(Device, models.CASCADE, related_name="runners")
    token = models.ForeignKey(Token, models.SET_NULL, null=True, related_name="+")
    instance = models.UUIDField(help_text="The process that said hello last.")
    version = models.CharField(max_length=40, blank=True)
    seen_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["brain", "name"], condition=~Q(name=""), name="runner_name_unique"
            ),
            models.UniqueConstraint(
                fields=["brain", "device"], condition=Q(name=""), name="device_runner_unique"
            ),
        ]

    def __str__(self) -> str:
        return self.name or self.device.name

    @property
    def is_online(self) -> bool:
        return self.seen_at > timezone.now() - self.ONLINE_FOR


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
    """One use of a tool. `tools.calls.lifecycle` moves it through its states."""

    WAITING = (State.AWAITING_APPROVAL, State.QUEUED)
    UNSENT = (*WAITING, State.CLAIMED)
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
    runner_name = models.CharField(max_length=200, blank=True, help_text="Outlasts its runner.")
    progress = models.JSONField(
        null=True, help_text="The last that its server told, while it runs."
    )
    awaited_by = models.CharField(
        max_length=64, blank=True, help_text="A digest of the MCP request that waits for it."
    )
    session_holder = models.UUIDField(
        null=True, help_text="The web process that has its user's session with the server."
    )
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

    @property
    def milliseconds(self) -> int | None:
        if not (self.started_at and self.finished_at):
            return None
        return round((self.finished_at - self.started_at).total_seconds() * 1000)
