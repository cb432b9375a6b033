"""Tool groups and their grants, runners, connections, tools, calls and Vault settings."""

import json
import uuid
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from brains.core.diffs import diff_of
from brains.models import Brain, Device, Repository, Token
from memory.models import Source

# No step is `..`, and nothing in it means anything in a URL.
VAULT_PATH = r"^[A-Za-z0-9_@-][A-Za-z0-9_.@-]*(?:/[A-Za-z0-9_@-][A-Za-z0-9_.@-]*)*$"
_PATH = RegexValidator(VAULT_PATH, "Give a path such as teams/shop, with no slash at either end.")
_ORIGIN = RegexValidator(r"^https?://[^\s/@?#]+/?$", "Give one such as https://vault.example:8200.")


class ToolRight(models.TextChoices):
    """Each is one guardian permission on a tool group. None implies another."""

    USE = "use"
    MANAGE = "manage"
    SHARE = "share"

    @property
    def codename(self) -> str:
        return f"tools_{self.value}"

    @classmethod
    def from_codename(cls, codename: str) -> "ToolRight":
        return cls(codename.removeprefix("tools_"))


class ToolGroup(models.Model):
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="tool_groups")
    name = models.SlugField(max_length=60)
    environment = models.CharField(max_length=60, blank=True)
    keeps_evidence = models.BooleanField(
        default=False, help_text="Store outcomes as sources, which every member can read."
    )

    class Meta:
        ordering = ["name"]
        permissions = [(right.codename, f"May {right.value} the tools") for right in ToolRight]
        constraints = [models.UniqueConstraint(fields=["brain", "name"], name="tool_group_unique")]

    def __str__(self) -> str:
        return self.name


class _Grant:
    permission: Any

    @property
    def right(self) -> ToolRight:
        return ToolRight.from_codename(self.permission.codename)


class UserGrant(_Grant, UserObjectPermissionBase):
    content_object = models.ForeignKey(ToolGroup, models.CASCADE, related_name="user_grants")
    self_granted = models.BooleanField(default=False, editable=False)


class TeamGrant(_Grant, GroupObjectPermissionBase):
    content_object = models.ForeignKey(ToolGroup, models.CASCADE, related_name="team_grants")
    self_granted = models.BooleanField(default=False, editable=False)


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


class Connection(models.Model):
    """An MCP server that a Brain has connected, with its address and credential."""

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
    """A connection's tool. It can be called only while its definition is the approved one."""

    LISTED = ~Q(digest="")
    APPROVED = LISTED & Q(digest=F("approved_digest"))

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

    @property
    def diff(self) -> str:
        if self.status != Tool.Status.CHANGED:
            return ""
        # Escaped to ASCII, so that a change in invisible characters shows.
        as_text = partial(json.dumps, indent=2, sort_keys=True)
        return diff_of(as_text(self.approved_definition), as_text(self.definition))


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

    @property
    def milliseconds(self) -> int | None:
        if not (self.started_at and self.finished_at):
            return None
        return round((self.finished_at - self.started_at).total_seconds() * 1000)


class Vault(models.Model):
    name = models.SlugField(max_length=60, unique=True)
    address = models.CharField(max_length=500, validators=[_ORIGIN])
    namespace = models.CharField(max_length=200, blank=True, validators=[_PATH])
    role_id = models.CharField(
        "AppRole role id", max_length=200, blank=True, help_text="Leave it empty to use a token."
    )
    sealed_secret = models.TextField(editable=False)

    def __str__(self) -> str:
        return self.name


class VaultPrefix(models.Model):
    """The part of a Vault in which one Brain's connections may read secrets."""

    brain = models.OneToOneField(Brain, models.CASCADE, related_name="vault_prefix")
    vault = models.ForeignKey(Vault, models.CASCADE, related_name="prefixes")
    mount = models.CharField(
        max_length=200, default="secret", validators=[_PATH], help_text="Of a KV version 2 engine."
    )
    prefix = models.CharField(
        max_length=300,
        validators=[_PATH],
        help_text="The Brain's connections can read only below it.",
    )

    class Meta:
        verbose_name_plural = "vault prefixes"

    def __str__(self) -> str:
        return f"{self.mount}/{self.prefix}"
