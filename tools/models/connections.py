import uuid
from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from brains.models import Brain, Device, Token
from tools.models.groups import ToolGroup


class Runner(models.Model):
    """A named one serves the whole Brain. One without a name serves its own device's calls."""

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


class Connection(models.Model):
    SERVICE, DEVICE = "service", "device"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="connections")
    name = models.SlugField(max_length=60)
    group = models.ForeignKey(ToolGroup, models.RESTRICT, related_name="connections")
    url = models.CharField(max_length=2000, blank=True)
    command = models.JSONField(default=list, blank=True)
    runs_on = models.SlugField(max_length=60, help_text="service, device, or a runner's name.")
    version = models.PositiveIntegerField(default=1, help_text="Goes up when its address changes.")
    allows_private = models.BooleanField(
        default=False, help_text="An administrator gave this address."
    )
    timeout_seconds = models.PositiveIntegerField(default=60)
    calls_per_minute = models.PositiveIntegerField(default=600, help_text="For each user.")

    sealed_secret = models.TextField(blank=True, editable=False)
    vault_path = models.CharField(max_length=500, blank=True)
    vault_key = models.CharField(max_length=100, blank=True)
    header = models.CharField(max_length=100, blank=True)
    scheme = models.CharField(max_length=40, blank=True)

    wants_discovery = models.BooleanField(default=False, help_text="A runner is to list its tools.")
    checked_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["brain", "name"], name="connection_unique")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("connection", args=[self.brain.slug, self.name])


class Tool(models.Model):
    class Status(models.TextChoices):
        NEW = "new"
        APPROVED = "approved"
        CHANGED = "changed"
        GONE = "gone"

    class Approval(models.TextChoices):
        NONE = "none", "No approval per call"
        CALLER = "caller", "Its caller approves each call"
        MANAGER = "manager", "Someone with Manage approves each call"

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="tools")
    name = models.CharField(max_length=200)
    definition = models.JSONField(help_text="As the server listed it last.")
    digest = models.CharField(max_length=64, blank=True, help_text="Empty once it is not listed.")
    approved_definition = models.JSONField(null=True)
    approved_digest = models.CharField(max_length=64, blank=True)
    approval = models.CharField(max_length=10, choices=Approval, default=Approval.NONE)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["connection", "name"], name="tool_unique")]

    def __str__(self) -> str:
        return self.name

    @property
    def status(self) -> "Tool.Status":
        if not self.digest:
            return Tool.Status.GONE
        if not self.approved_digest:
            return Tool.Status.NEW
        return Tool.Status.APPROVED if self.digest == self.approved_digest else Tool.Status.CHANGED

    @property
    def is_read_only(self) -> bool:
        return self.definition.get("annotations", {}).get("readOnlyHint") is True
