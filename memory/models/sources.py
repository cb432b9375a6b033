"""Evidence: sources, the capture state of sessions, and passages."""

import uuid
from functools import lru_cache

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from brains.models import Brain, Device, Repository, Task
from memory.language.folders import folder_of_instructions

# Appended to a reverted commit's title, so that whoever reads the message sees it too.
REVERTED = " (reverted)"


class Origin(models.TextChoices):
    """Where a passage's text came from. The server assigns it; no caller can."""

    USER = "user", "A user's own words"
    DOCUMENT = "document", "Imported by a person"
    LOCAL = "local", "Result of a local command or edit"
    AGENT = "agent", "Written or imported by an agent"
    OUTSIDE = "outside", "Outside content"

    @property
    def is_trusted(self) -> bool:
        return self in (Origin.USER, Origin.DOCUMENT, Origin.LOCAL)


class SharedBy(models.TextChoices):
    """Why every member may read a session."""

    BRAIN = "brain", "Its Brain's policy"
    AUTHOR = "author", "Its author"


class Source(models.Model):
    class Kind(models.TextChoices):
        SESSION = "session"
        DOCUMENT = "document"
        CONVERSATION = "conversation"
        OUTLINE = "outline"
        COMMIT = "commit"
        OUTCOME = "outcome"
        PAGE = "page"
        ATTACHMENT = "attachment"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="sources")
    kind = models.CharField(max_length=20, choices=Kind)
    title = models.CharField(max_length=300)
    ref = models.CharField(max_length=500, blank=True)
    path = models.CharField(max_length=1000, blank=True, help_text="Its file's name, if any.")
    tree = models.ForeignKey("Tree", models.SET_NULL, null=True, related_name="sources")
    version = models.PositiveIntegerField(default=1)
    digest = models.CharField(max_length=64, blank=True, editable=False)
    shared_by = models.CharField(
        max_length=6, choices=SharedBy, blank=True, db_default="", default=""
    )
    by_agent = models.BooleanField(default=False)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="sources")
    device = models.ForeignKey(Device, models.SET_NULL, null=True, related_name="sources")
    repository = models.ForeignKey(Repository, models.RESTRICT, null=True, related_name="sources")
    environment = models.CharField(max_length=60, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    replaced_at = models.DateTimeField(null=True, help_text="When a newer version arrived.")

    class Meta:
        indexes = [
            models.Index(fields=["brain", "ref"], name="source_by_ref"),
            models.Index(fields=["brain", "digest"], name="source_by_digest"),
            models.Index(fields=["brain", "-created_at"], name="source_newest"),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return _source_path(self.brain.slug, self.pk, self.kind)

    @property
    def folder(self) -> str:
        """The folder that it governs, if it is an instruction file below a repository's root."""
        folder = folder_of_instructions(self.path) if self.repository_id else ""
        # An indexed folder's paths do not start at a repository's root.
        return "" if folder and self.tree and not self.tree.repository_id else folder[:500]


class Session(models.Model):
    """What changes about a session's source while it is being captured."""

    source = models.OneToOneField(Source, models.CASCADE, primary_key=True, related_name="session")
    task = models.OneToOneField(Task, models.RESTRICT, related_name="session")
    host = models.CharField(max_length=40)
    branch = models.CharField(max_length=200, blank=True)
    passage_count = models.PositiveIntegerField(default=0)
    learned_count = models.PositiveIntegerField(default=0)
    learn_due_at = models.DateTimeField(null=True)
    quiet_check_at = models.DateTimeField(
        null=True, help_text="When a queued job will look whether it has gone quiet."
    )
    last_event_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    received_at = models.DateTimeField(
        default=timezone.now, help_text="When its last event arrived. Retention counts from here."
    )
    expired_at = models.DateTimeField(null=True)
    reaches_personal_brain = models.BooleanField(
        default=False, help_text="Whether its token may teach the author's personal Brain."
    )

    class Meta:
        indexes = [
            models.Index(
                fields=["learn_due_at"],
                condition=Q(learn_due_at__isnull=False),
                name="session_awaiting_learning",
            )
        ]

    def __str__(self) -> str:
        return f"Session {str(self.pk)[:8]}"


class Passage(models.Model):
    class Kind(models.TextChoices):
        TEXT = "text"
        CODE = "code"
        OUTLINE = "outline"
        TURN = "turn"
        PROMPT = "prompt"
        REPLY = "reply"
        COMMAND = "command"
        EDIT = "edit"
        READ = "read"
        TOOL = "tool"

    # What a session's user and agent said, as against what the agent did.
    MESSAGES = (Kind.PROMPT, Kind.REPLY)

    source = models.ForeignKey(Source, models.CASCADE, related_name="passages", db_index=False)
    position = models.PositiveIntegerField()
    kind = models.CharField(max_length=10, choices=Kind)
    origin = models.CharField(max_length=10, choices=Origin)
    text = models.TextField()
    ref = models.CharField(max_length=500, blank=True)
    speaker = models.CharField(max_length=200, blank=True)
    at = models.DateTimeField(null=True)
    line = models.PositiveIntegerField(null=True, help_text="Its first line in its file.")
    page = models.PositiveIntegerField(null=True, help_text="Its page or slide.")
    heading = models.CharField(max_length=300, blank=True, help_text="What it stands under.")
    commit = models.CharField(max_length=64, blank=True, help_text="HEAD, when an edit was made.")
    branch = models.CharField(
        max_length=200,
        blank=True,
        db_default="",
        default="",
        help_text="An event's, unless the default.",
    )
    copies = models.PositiveSmallIntegerField(
        default=1, help_text="How often an edit's new lines then stood in the file."
    )
    event_id = models.CharField(max_length=64, blank=True)
    target = models.TextField(blank=True, help_text="An event's command, path or tool.")
    succeeded = models.BooleanField(null=True)

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(fields=["source", "position"], name="passage_position_unique"),
            models.UniqueConstraint(
                fields=["source", "event_id"], condition=~Q(event_id=""), name="event_stored_once"
            ),
        ]
        indexes = [
            models.Index(fields=["-id"], condition=Q(origin="outside"), name="passage_from_outside")
        ]

    def __str__(self) -> str:
        return f"Passage {self.position}"

    def get_absolute_url(self) -> str:
        return passage_path(self.source.brain.slug, self.source_id, self.position, self.source.kind)


def passage_path(slug: str, source_id: uuid.UUID, position: int, kind: str) -> str:
    return f"{_source_path(slug, source_id, kind)}?at={position}#p{position}"


@lru_cache(maxsize=4096)  # A recall links to several passages of the same few sources.
def _source_path(slug: str, source_id: uuid.UUID, kind: str) -> str:
    return reverse("cited_page" if kind == Source.Kind.PAGE else "source", args=[slug, source_id])


def command_output(passage: Passage) -> str:
    return passage.text.removeprefix(f"$ {passage.target}").lstrip("\n")


def edited_lines(passage: Passage) -> tuple[list[str], list[str]]:
    """Return the lines that an edit removed, and those that it added."""
    lines = passage.text.split("\n")[1:]
    return (
        [line[2:] for line in lines if line.startswith("- ")],
        [line[2:] for line in lines if line.startswith("+ ")],
    )
