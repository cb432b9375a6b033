"""Skills, their revisions, and which devices and tasks have had them."""

import uuid

from django.conf import settings
from django.db import models
from django.urls import reverse

from brains.models import Brain, Device, Repository, Task
from recollect_client._shared.bundles import INSTRUCTIONS_FILE, SKILL_FILE


class Skill(models.Model):
    class Kind(models.TextChoices):
        SKILL = "skill"
        INSTRUCTIONS = "instructions"

    class Status(models.TextChoices):
        DRAFT = "draft"
        PUBLISHED = "published"
        DISABLED = "disabled"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="skills")
    name = models.CharField(max_length=64)
    kind = models.CharField(max_length=12, choices=Kind)
    status = models.CharField(max_length=10, choices=Status)
    revision = models.PositiveIntegerField(default=0, help_text="The latest one's number.")
    drafted_from = models.UUIDField(null=True, help_text="A claim's id.")

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["brain", "name"], name="skill_name_unique")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("skill", args=[self.brain.slug, self.name])

    @property
    def main_file(self) -> str:
        return SKILL_FILE if self.kind == Skill.Kind.SKILL else INSTRUCTIONS_FILE


class Revision(models.Model):
    """One version of a skill. A trigger refuses updates, so even a rollback adds a row."""

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    description = models.TextField()
    files = models.JSONField(help_text="Each path with its text, as it is installed.")
    digest = models.CharField(max_length=24)
    repository = models.ForeignKey(Repository, models.PROTECT, null=True, related_name="+")
    environment = models.CharField(max_length=60, blank=True)
    restores = models.PositiveIntegerField(null=True, help_text="The revision that it copies.")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["skill", "number"], name="skill_revision_unique")
        ]

    def __str__(self) -> str:
        return f"Revision {self.number}"


class Installation(models.Model):
    """A device's copy of a skill for one host, as the device last reported it."""

    class State(models.TextChoices):
        TEMPORARY = "temporary", "Installed for its sessions"
        PINNED = "pinned", "Pinned"
        BLOCKED = "blocked", "Not installed: the user's own files are in the way"
        DELIVERED = "delivered", "Given to a session"

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="installations")
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    host = models.CharField(max_length=40)
    revision = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=State)
    reported_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["skill", "device", "host"], name="installation_unique")
        ]

    def __str__(self) -> str:
        return f"Revision {self.revision} for {self.host}"


class Briefing(models.Model):
    """The shared instructions that a task has had, so that it gets them again on a change."""

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="+")
    digest = models.CharField(max_length=24, blank=True)
    delivery = models.CharField(
        max_length=64, blank=True, help_text="The key of the hook's request."
    )

    def __str__(self) -> str:
        return self.digest
