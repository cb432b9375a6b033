"""Connections to MCP servers, their tools, and the Vaults that hold their secrets."""

import ssl
import uuid
from functools import partial
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.db.models import F, Q
from django.urls import reverse

from brains.core.diffs import diff_of
from brains.models import Brain
from tools.models.groups import ToolGroup
from tools.readable import readable_json

# No step is `..`, and nothing in it means anything in a URL.
VAULT_PATH = r"^[A-Za-z0-9_@-][A-Za-z0-9_.@-]*(?:/[A-Za-z0-9_@-][A-Za-z0-9_.@-]*)*$"
_PATH = RegexValidator(VAULT_PATH, "Give a path such as teams/shop, with no slash at either end.")
_ORIGIN = RegexValidator(r"^https?://[^\s/@?#]+/?$", "Give one such as https://vault.example:8200.")


def validate_certificate(text: str) -> None:
    try:
        ssl.create_default_context(cadata=text)
    except (ssl.SSLError, TypeError):
        raise ValidationError("Paste it as PEM, from -----BEGIN CERTIFICATE----- on.") from None


class Auth(models.TextChoices):
    """As whom a connection's calls reach its server."""

    CREDENTIAL = "credential", "One secret for everyone, or none"
    OAUTH = "oauth", "OAuth, with each user's own account"
    SHARED_OAUTH = "shared_oauth", "OAuth, with one shared account"
    PERSONAL_KEY = "personal_key", "Each user's own API key"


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
    runner_options = models.JSONField(
        default=list, blank=True, help_text="Suggested for `recollect runner allow`."
    )
    version = models.PositiveIntegerField(
        default=1, help_text="Goes up when its address, or its way to sign in, changes."
    )
    allows_private = models.BooleanField(
        default=False, help_text="An administrator gave this address."
    )
    timeout_seconds = models.PositiveIntegerField(default=60)
    calls_per_minute = models.PositiveIntegerField(default=600, help_text="For each user.")

    auth = models.CharField(max_length=20, choices=Auth, default=Auth.CREDENTIAL)
    # With OAuth, this secret is the client secret.
    sealed_secret = models.TextField(blank=True, editable=False)
    vault_path = models.CharField(max_length=500, blank=True)
    vault_key = models.CharField(max_length=100, blank=True)
    header = models.CharField(max_length=100, blank=True)
    scheme = models.CharField(max_length=40, blank=True)
    sealed_headers = models.TextField(blank=True, editable=False)

    client_id = models.CharField(max_length=500, blank=True, help_text="Empty to register itself.")
    scopes = models.CharField(max_length=2000, blank=True)
    issuer = models.TextField(blank=True, help_text="The authorization server that it names.")
    private_host = models.CharField(
        max_length=253, blank=True, help_text="An administrator allowed it for OAuth."
    )
    sealed_registration = models.TextField(blank=True, editable=False)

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

    def unless_changed(self) -> "models.QuerySet[Connection]":
        """Select this connection, unless its version has gone up since it was loaded."""
        return Connection.objects.filter(pk=self.pk, version=self.version)

    @property
    def uses_oauth(self) -> bool:
        return self.auth in (Auth.OAUTH, Auth.SHARED_OAUTH)

    @property
    def has_own_accounts(self) -> bool:
        """Whether each user's calls arrive as that user."""
        return self.auth in (Auth.OAUTH, Auth.PERSONAL_KEY)

    @property
    def private_hosts(self) -> list[str]:
        """The hosts that an administrator gave, where its OAuth endpoints may be private."""
        own = urlsplit(self.url).hostname if self.allows_private else None
        return [host for host in (own, self.private_host) if host]


class Tool(models.Model):
    """A connection's tool. It can be called only while its definition is the approved one."""

    LISTED = ~Q(digest="")
    APPROVED = LISTED & Q(digest=F("approved_digest"))
    WAITING = LISTED & ~Q(digest=F("approved_digest")) & Q(is_withheld=False)

    class Status(models.TextChoices):
        NEW = "new"
        APPROVED = "approved"
        CHANGED = "changed"
        WITHHELD = "withheld"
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
    is_withheld = models.BooleanField(default=False, help_text="Someone decided against it.")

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
            return Tool.Status.WITHHELD if self.is_withheld else Tool.Status.NEW
        return Tool.Status.APPROVED if self.digest == self.approved_digest else Tool.Status.CHANGED

    @property
    def is_read_only(self) -> bool:
        return self.definition.get("annotations", {}).get("readOnlyHint") is True

    @property
    def diff(self) -> str:
        if self.status != Tool.Status.CHANGED:
            return ""
        as_text = partial(readable_json, sort_keys=True)
        return diff_of(as_text(self.approved_definition), as_text(self.definition))


class Vault(models.Model):
    name = models.SlugField(max_length=60, unique=True)
    address = models.CharField(max_length=500, validators=[_ORIGIN])
    namespace = models.CharField(max_length=200, blank=True, validators=[_PATH])
    role_id = models.CharField(
        "AppRole role id", max_length=200, blank=True, help_text="Leave it empty to use a token."
    )
    approle_mount = models.CharField(
        "AppRole mount",
        max_length=200,
        blank=True,
        validators=[_PATH],
        help_text="Leave it empty for approle.",
    )
    ca_certificate = models.TextField(
        "CA certificate",
        blank=True,
        validators=[validate_certificate],
        help_text="As PEM, if a private authority signed Vault's certificate.",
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
    keeps_accounts = models.BooleanField(
        default=False, help_text="Keep users' tokens and keys here too. That needs write access."
    )

    class Meta:
        verbose_name_plural = "vault prefixes"

    def __str__(self) -> str:
        return f"{self.mount}/{self.prefix}"
