"""Records of what has happened: audit events, the results of writes, and erasures."""

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from brains.models.brains import Brain


class AuditEvent(models.Model):
    """Who did what, by id and never by content. A trigger refuses updates and deletes.

    The foreign keys are unenforced, so that a row outlives what it names.
    """

    at = models.DateTimeField(auto_now_add=True)
    brain = models.ForeignKey(
        Brain, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.DO_NOTHING,
        null=True,
        db_constraint=False,
        related_name="+",
    )
    token_id = models.UUIDField(null=True)
    surface = models.CharField(max_length=10)
    action = models.CharField(max_length=60)
    target = models.CharField(max_length=100)
    details = models.JSONField(default=dict)

    class Meta:
        ordering = ["-id"]
        default_permissions = ["view"]
        indexes = [
            models.Index(fields=["brain", "-at", "-id"], name="audit_event_newest"),
            models.Index(fields=["action", "brain"], name="audit_event_by_action"),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.target}"


class StoredResult(models.Model):
    """The answer to a write that carried a `request_id`, kept so that a retry can get it."""

    brain = models.ForeignKey(Brain, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    request_id = models.CharField(max_length=200)
    fingerprint = models.CharField(max_length=64)
    result = models.JSONField(null=True, help_text="Null once erased.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["brain", "user", "request_id"], name="request_id_unique"
            )
        ]

    def __str__(self) -> str:
        return self.request_id


class Tombstone(models.Model):
    """The record of an erasure. It holds no content, but enough to repeat it on a backup."""

    class Kind(models.TextChoices):
        CLAIM = "claim"
        SOURCE = "source"
        TEXT = "text"
        BRAIN = "brain"

    # Nullable, since it outlives its Brain and is copied into restored data that may lack it.
    brain = models.ForeignKey(Brain, models.SET_NULL, null=True, related_name="tombstones")
    brain_key = models.CharField(max_length=60, editable=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    user_key = models.CharField(max_length=60, editable=False)
    by_manager = models.BooleanField(default=True, editable=False)
    kind = models.CharField(max_length=10, choices=Kind)
    erased_ids = ArrayField(models.UUIDField(), default=list)
    sealed_prints = models.TextField(
        blank=True, editable=False, help_text="What finds its strings again. Encrypted."
    )
    counts = models.JSONField(default=dict)
    spared_personal_claims = models.BooleanField(default=False, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        default_permissions = ["view"]

    def __str__(self) -> str:
        return f"Erased {self.kind} {self.pk}"
