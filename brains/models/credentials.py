import hashlib
import uuid

from django.conf import settings
from django.db import models

from brains.models.brain import Brain


class Device(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="devices")
    name = models.CharField(max_length=100)
    key = models.CharField(
        max_length=64, blank=True, editable=False, help_text="Tells machines of one name apart."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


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
