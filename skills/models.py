"""Skills and their revisions, who has agreed to their scripts, and who has had them."""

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
    live = models.PositiveIntegerField(
        default=0, help_text="The revision that agents get while it is published, or 0 for none."
    )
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

    # The columns to defer wherever the files are not needed.
    CONTENTS = ("files", "binaries", "executables", "checksums")

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    description = models.TextField()
    files = models.JSONField(help_text="Each path with its text, as it is installed.")
    binaries = models.JSONField(default=dict, help_text="The other files, in base64.")
    executables = models.JSONField(default=list, help_text="The paths that may be run.")
    has_scripts = models.BooleanField(
        default=False, help_text="Whether it holds scripts or assets, and so needs approval."
    )
    checksums = models.JSONField(default=dict, help_text="The SHA-256 of each script and asset.")
    asset_bytes = models.PositiveIntegerField(default=0, help_text="Their size in all.")
    digest = models.CharField(max_length=64)
    origin = models.JSONField(null=True, help_text="The git commit, as its publisher gave it.")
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


class Review(models.Model):
    """The decision on a revision with scripts."""

    class Verdict(models.TextChoices):
        APPROVED = "approved"
        REJECTED = "rejected"
        # An erasure has changed its files.
        VOID = "void"

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="reviews")
    # Not a foreign key, because erasure deletes and inserts the revisions that it changes.
    revision = models.PositiveIntegerField()
    verdict = models.CharField(max_length=10, choices=Verdict)
    reviewer = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    decided_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["skill", "revision"], name="skill_review_unique")
        ]

    def __str__(self) -> str:
        return f"Revision {self.revision} is {self.verdict}"


class ScriptGrant(models.Model):
    """An administrator's permission for a Brain to publish scripts and assets."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.OneToOneField(
        Brain,
        models.CASCADE,
        related_name="+",
        limit_choices_to={"owner": None},
        help_text=(
            "Its managers may publish skills with scripts and assets. A second manager approves "
            "each revision, and each user opts in for each device. Deleting the grant takes those "
            "skills from every host."
        ),
    )
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Scripts in {self.brain}"


class OptIn(models.Model):
    """A user's consent to a Brain's scripts on one of their devices."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="+")
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "script opt-in"
        constraints = [models.UniqueConstraint(fields=["brain", "device"], name="opt_in_unique")]

    def __str__(self) -> str:
        return f"Opt-in {str(self.id)[:8]}"


class LoadCount(models.Model):
    """How often agents loaded a skill on one day, in UTC."""

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="load_counts")
    day = models.DateField()
    loads = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["skill", "day"], name="load_count_unique")]

    def __str__(self) -> str:
        return f"{self.loads} on {self.day}"


class Installation(models.Model):
    """A copy of a skill in one folder of a device, as the device last reported it."""

    class State(models.TextChoices):
        TEMPORARY = "temporary", "Installed for its sessions"
        PINNED = "pinned", "Pinned"
        BLOCKED = "blocked", "Not installed: the user's own files are in the way"
        HELD = "held", "Not installed: its scripts are held back"
        DELIVERED = "delivered", "Given to a session"

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="installations")
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    host = models.CharField(max_length=40)
    folder = models.CharField(max_length=200, blank=True, help_text="The project folder's name.")
    folder_key = models.CharField(max_length=64, blank=True, help_text="A digest of its path.")
    revision = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=State)
    reported_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["skill", "device", "host", "folder_key"], name="installation_unique"
            )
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
