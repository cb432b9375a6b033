"""The ways in: devices and their tokens, browser sessions, invitations and providers' groups."""

import hashlib
import uuid

from django.conf import settings
from django.contrib.auth.models import Group
from django.contrib.sessions.base_session import AbstractBaseSession
from django.db import models
from django.utils import timezone

from brains.models.brains import Brain, Role


class Device(models.Model):
    OAUTH_KEY_PREFIX = "oauth:"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="devices")
    name = models.CharField(max_length=100)
    key = models.CharField(
        max_length=64, blank=True, editable=False, help_text="Tells machines of one name apart."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def is_mcp_client(self) -> bool:
        return self.key.startswith(self.OAUTH_KEY_PREFIX)


class Token(models.Model):
    class Kind(models.TextChoices):
        AGENT = "agent"
        PERSONAL = "personal"
        RUNNER = "runner"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    kind = models.CharField(max_length=10, choices=Kind)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    device = models.ForeignKey(Device, models.CASCADE, related_name="tokens")
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="tokens")
    read_only = models.BooleanField(default=False)
    reaches_personal_brain = models.BooleanField(default=False)
    parent = models.ForeignKey(
        "self",
        models.CASCADE,
        null=True,
        related_name="renewals",
        help_text="The lasting token behind a short-lived one. Revoking it ends both.",
    )
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.get_kind_display()} token {str(self.id)[:8]}"

    @staticmethod
    def digest_of(secret: str) -> str:
        # Secrets hold 256 random bits, so a slow password hash would add only delay.
        return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class OAuthCredential(models.Model):
    """An MCP client's authorization code or refresh token, and the lasting token that it renews.

    A spent one is kept until it expires, so that a stolen copy is recognised.
    """

    digest = models.CharField(max_length=64, primary_key=True)
    token = models.ForeignKey(Token, models.CASCADE, related_name="oauth_credentials")
    client = models.ForeignKey("allauth_idp_oidc.Client", models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()
    spent_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"OAuth credential of token {str(self.token_id)[:8]}"


class BrowserSession(AbstractBaseSession):
    """Django's session, with its user in a column so that deactivation can find it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        # Not the key, which is the secret in the cookie.
        return f"Session of user {self.user_id}"


class Invitation(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        REVOKED = "revoked"
        EXPIRED = "expired"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=10, choices=Role)
    label = models.CharField(max_length=200, blank=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    accepted_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+"
    )
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"Invitation {str(self.id)[:8]}"

    @property
    def state(self) -> "Invitation.State":
        if self.accepted_by_id:
            return self.State.ACCEPTED
        if self.revoked_at:
            return self.State.REVOKED
        return self.State.EXPIRED if self.expires_at <= timezone.now() else self.State.OPEN


class GroupMapping(models.Model):
    """Makes the members of a provider's group members of a Django group."""

    # Not a foreign key, because a provider from the environment has no row.
    provider = models.CharField(max_length=200)
    provider_group = models.CharField(
        "provider's group", max_length=300, help_text="Exactly as its groups claim spells it."
    )
    group = models.ForeignKey(
        Group,
        models.CASCADE,
        related_name="mappings",
        help_text="Each sign-in through the provider adds the person to it, or removes them.",
    )

    class Meta:
        ordering = ["provider", "provider_group"]
        constraints = [
            models.UniqueConstraint(
                fields=["provider", "provider_group", "group"], name="group_mapping_unique"
            )
        ]

    def __str__(self) -> str:
        return f"{self.provider_group} at {self.provider}"
