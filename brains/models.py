"""Brains and what they hold, the ways to sign in to them, and records of what has happened."""

import hashlib
import uuid

from django.conf import settings
from django.contrib.auth.models import Group
from django.contrib.postgres.fields import ArrayField
from django.contrib.sessions.base_session import AbstractBaseSession
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

# Every personal Brain has this slug, so an address can only ever name the caller's own.
PERSONAL_SLUG = "personal"
_USER = settings.AUTH_USER_MODEL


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
        _USER,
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


class Task(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="tasks")
    user = models.ForeignKey(_USER, models.CASCADE, related_name="tasks")
    title = models.CharField(max_length=200, blank=True)
    session_key = models.CharField(
        max_length=250, blank=True, help_text="The host and its session id, for a plugin's task."
    )
    branch = models.CharField(
        max_length=200, blank=True, help_text="Where its session now works, unless on the default."
    )
    folder = models.CharField(
        max_length=500, blank=True, help_text="The package in which its session began."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["brain", "user", "session_key"],
                condition=~Q(session_key=""),
                name="one_task_per_session",
            )
        ]

    def __str__(self) -> str:
        return f"Task {str(self.id)[:8]}"


class TaskScope(models.Model):
    """A snapshot of a task's scope. A trigger refuses updates: a change adds the next number."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    task = models.ForeignKey(Task, models.CASCADE, related_name="scopes")
    number = models.PositiveIntegerField()
    repositories = ArrayField(models.CharField(max_length=300), default=list)
    environment = models.CharField(max_length=60, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["task", "number"], name="task_scope_number_unique")
        ]

    def __str__(self) -> str:
        return f"Scope {self.number}"


class Device(models.Model):
    OAUTH_KEY_PREFIX = "oauth:"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    user = models.ForeignKey(_USER, models.CASCADE, related_name="devices")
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
    user = models.ForeignKey(_USER, models.CASCADE, related_name="tokens")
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

    user = models.ForeignKey(_USER, models.CASCADE, null=True, related_name="+")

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
    created_by = models.ForeignKey(_USER, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    accepted_by = models.ForeignKey(_USER, models.CASCADE, null=True, related_name="+")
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


class AuditEvent(models.Model):
    """Who did what, by id and never by content. A trigger refuses updates and deletes.

    The foreign keys are unenforced, so that a row outlives what it names.
    """

    at = models.DateTimeField(auto_now_add=True)
    brain = models.ForeignKey(
        Brain, models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    user = models.ForeignKey(
        _USER, models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    token_id = models.UUIDField(null=True)
    surface = models.CharField(max_length=10)
    action = models.CharField(max_length=60)
    target = models.CharField(max_length=100)
    details = models.JSONField(default=dict)

    class Meta:
        ordering = ["-id"]
        default_permissions = ["view"]

    def __str__(self) -> str:
        return f"{self.action} {self.target}"


class StoredResult(models.Model):
    """The answer to a write that carried a `request_id`, kept so that a retry can get it."""

    brain = models.ForeignKey(Brain, models.CASCADE, related_name="+")
    user = models.ForeignKey(_USER, models.CASCADE, related_name="+")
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
    user = models.ForeignKey(_USER, models.PROTECT, null=True, related_name="+")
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
