"""Connections to MCP servers, their tools, and the Vaults that hold their secrets."""

import json
import uuid
from functools import partial

from django.core.validators import RegexValidator
from django.db import models
from django.db.models import F, Q
from django.urls import reverse

from brains.core.diffs import diff_of
from brains.models import Brain
from tools.models.groups import ToolGroup

# No step is `..`, and nothing in it means anything in a URL.
VAULT_PATH = r"^[A-Za-z0-9_@-][A-Za-z0-9_.@-]*(?:/[A-Za-z0-9_@-][A-Za-z0-9_.@-]*)*$"
_PATH = RegexValidator(VAULT_PATH, "Give a path such as teams/shop, with no slash at either end.")
_ORIGIN = RegexValidator(r"^https?://[^\s/@?#]+/?$", "Give one such as https://vault.example:8200.")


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
