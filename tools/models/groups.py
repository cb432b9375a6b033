"""Tool groups, and the rights that users and teams hold on them."""

from typing import Any

from django.contrib.auth.models import Group, User
from django.db import models
from django.utils import timezone
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from brains.models import Brain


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
    expires_at: Any

    @property
    def right(self) -> ToolRight:
        return ToolRight.from_codename(self.permission.codename)

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class UserGrant(_Grant, UserObjectPermissionBase):
    content_object = models.ForeignKey(ToolGroup, models.CASCADE, related_name="user_grants")
    self_granted = models.BooleanField(default=False, editable=False)
    expires_at = models.DateTimeField(null=True, editable=False)

    @property
    def holder(self) -> User:
        return self.user


class TeamGrant(_Grant, GroupObjectPermissionBase):
    content_object = models.ForeignKey(ToolGroup, models.CASCADE, related_name="team_grants")
    self_granted = models.BooleanField(default=False, editable=False)
    expires_at = models.DateTimeField(null=True, editable=False)

    @property
    def holder(self) -> Group:
        return self.group
