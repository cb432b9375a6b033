"""Brains, the roles that people hold in them, and their repositories."""

from typing import ClassVar, Self, TypeVar

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.urls import reverse
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

# Every personal Brain has this slug, so an address can only ever name the caller's own.
PERSONAL_SLUG = "personal"
_BrainT = TypeVar("_BrainT", bound="Brain")


class Role(models.TextChoices):
    """Each role is one guardian permission on the Brain, and includes those before it."""

    READER = "reader"
    WRITER = "writer"
    MANAGER = "manager"

    @property
    def codename(self) -> str:
        return f"brain_{self.value}"

    @property
    def rank(self) -> int:
        return list(Role).index(self)

    @classmethod
    def from_codename(cls, codename: str) -> "Role":
        return cls(codename.removeprefix("brain_"))


class OpenBrains(models.Manager[_BrainT]):
    def get_queryset(self) -> models.QuerySet[_BrainT]:
        return super().get_queryset().filter(deleted_at=None)


class Brain(models.Model):
    slug = models.SlugField(max_length=60)
    former_slugs = ArrayField(
        models.SlugField(max_length=60),
        default=list,
        editable=False,
        help_text="Links and connected devices go on using them.",
    )
    name = models.CharField(max_length=100)
    description = models.CharField(max_length=300, blank=True)
    owner = models.OneToOneField(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        editable=False,
        related_name="personal_brain",
        help_text="Set on personal Brains only.",
    )
    share_sessions = models.BooleanField(
        default=False, help_text="Let every member read the raw sessions that begin from now on."
    )
    sharing_changed_at = models.DateTimeField(null=True, editable=False)
    checkpoints = models.BooleanField(
        default=True, help_text="Ask members' agents to save what lasts."
    )
    review_findings = models.BooleanField(
        default=False, help_text="Share what rests only on an agent's words once it is reviewed."
    )
    briefing_bytes = models.PositiveIntegerField(
        default=5000, help_text="The most memory that a session or a subagent gets at its start."
    )
    prompt_bytes = models.PositiveIntegerField(
        default=2000, help_text="The most memory that is added to a prompt."
    )
    action_bytes = models.PositiveIntegerField(
        default=1500, help_text="The most memory that comes with a file or a command."
    )
    recall_threshold = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(1)],
        help_text="The least similarity that counts as related. Empty for the default.",
    )
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(
        null=True, editable=False, help_text="Set while jobs delete what a large Brain held."
    )

    objects: ClassVar[OpenBrains[Self]] = OpenBrains()
    with_deleted = models.Manager["Brain"]()

    class Meta:
        ordering = ["name"]
        permissions = [(role.codename, f"Is a {role.value} of the Brain") for role in Role]
        constraints = [
            models.UniqueConstraint(
                fields=["slug"], condition=Q(owner=None), name="shared_brain_slug_unique"
            ),
            models.CheckConstraint(
                condition=Q(owner__isnull=False, slug=PERSONAL_SLUG)
                | (Q(owner=None) & ~Q(slug=PERSONAL_SLUG)),
                name="personal_slug_reserved",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("home", args=[self.slug])

    @property
    def name_and_address(self) -> str:
        """Return a label for a list of Brains, whose names need not be unique."""
        return f"{self.name} ({self.slug})"

    def answers_to(self, slug: str) -> bool:
        """Return whether this is the Brain's slug, or once was."""
        return slug == self.slug or slug in self.former_slugs

    @property
    def is_personal(self) -> bool:
        return self.owner_id is not None


class UserRole(UserObjectPermissionBase):
    content_object = models.ForeignKey(Brain, models.CASCADE, related_name="user_roles")


class GroupRole(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Brain, models.CASCADE, related_name="group_roles")


class Repository(models.Model):
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="repositories")
    key = models.CharField(
        max_length=300, help_text="The normalised git remote, or root:<commit> without one."
    )
    root_commit = models.CharField(max_length=64, blank=True)
    is_distinct = models.BooleanField(
        default=False, help_text="A manager has said that it is none of the older ones."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["key"]
        verbose_name_plural = "repositories"

    def __str__(self) -> str:
        return self.key


class RepositoryAlias(models.Model):
    """One name of a repository. Its own key is an alias too, so one lookup finds any name."""

    brain = models.ForeignKey(Brain, models.CASCADE, related_name="+", editable=False)
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="aliases")
    key = models.CharField(max_length=300)

    class Meta:
        verbose_name_plural = "repository aliases"
        constraints = [
            models.UniqueConstraint(fields=["brain", "key"], name="repository_alias_unique")
        ]

    def __str__(self) -> str:
        return self.key
