"""Users' accounts at the servers of connections."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q

from tools.models.connections import Connection, Vault


class Account(models.Model):
    """A user's OAuth tokens or API key for one connection.

    The row outlives its connection and its Vault, until a job has revoked its tokens and cleared
    its place there.
    """

    class State(models.TextChoices):
        LINKED = "linked"
        LAPSED = "lapsed", "Its server no longer accepts it"
        UNUSED = "unused", "To be deleted"
        ENDED = "ended", "To be revoked and deleted"

    CURRENT = Q(state__in=[State.LINKED, State.LAPSED], connection__isnull=False)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    connection = models.ForeignKey(Connection, models.SET_NULL, null=True, related_name="accounts")
    version = models.PositiveIntegerField(help_text="The connection's, when it was linked.")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    is_oauth = models.BooleanField()
    state = models.CharField(max_length=10, choices=State)
    private_hosts = models.JSONField(default=list, help_text="Where its tokens may be revoked.")

    sealed_secret = models.TextField(blank=True, editable=False)
    vault = models.ForeignKey(Vault, models.CASCADE, null=True, related_name="+")
    # A copy of the Vault's login, once that has been deleted.
    sealed_vault_login = models.TextField(blank=True, editable=False)
    vault_mount = models.CharField(max_length=200, blank=True)
    vault_path = models.CharField(max_length=500, blank=True)

    refreshes = models.PositiveIntegerField(default=0, help_text="Failed ones count too.")
    busy_until = models.DateTimeField(null=True, help_text="A process is writing its secret.")
    problem = models.TextField(blank=True, help_text="Why the last refresh failed.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ["view"]
        constraints = [
            models.UniqueConstraint(
                fields=["connection", "user"],
                condition=Q(state__in=["linked", "lapsed"]),
                name="account_unique",
            )
        ]

    def __str__(self) -> str:
        return f"Account {str(self.pk)[:8]}"

    @property
    def awaits_vault(self) -> bool:
        """Whether the row holds newer tokens than Vault does, because Vault failed to take them."""
        return bool(self.vault_path and self.sealed_secret)
