"""Folders and repositories whose files a client keeps in step."""

import uuid

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from brains.models import Brain, Repository


class Tree(models.Model):
    """One user's indexed folder, or the latest snapshot of a repository."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="trees")
    repository = models.OneToOneField(Repository, models.RESTRICT, null=True, related_name="tree")
    folder_key = models.CharField(max_length=64, blank=True, help_text="The client's id for it.")
    root = models.CharField(max_length=400, blank=True, help_text="What precedes a file's path.")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="trees")
    by_agent = models.BooleanField()
    commit = models.CharField(max_length=64, blank=True)
    branch = models.CharField(max_length=200, blank=True)
    finished_at = models.DateTimeField(null=True)
    learned_commit = models.CharField(
        max_length=64, blank=True, help_text="The default branch's tip, when it was last seen."
    )
    learned_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["brain", "author", "folder_key"],
                condition=Q(repository=None),
                name="folder_indexed_once",
            )
        ]

    def __str__(self) -> str:
        return self.repository.key if self.repository else self.root


class File(models.Model):
    tree = models.ForeignKey(Tree, models.CASCADE, related_name="files", db_index=False)
    path = models.CharField(max_length=500, db_index=True)
    digest = models.CharField(max_length=100, blank=True, help_text="The client's own.")
    source = models.OneToOneField("Source", models.SET_NULL, null=True, related_name="file")
    skipped = models.CharField(max_length=300, blank=True, help_text="Why its text is not indexed.")
    specifiers = ArrayField(models.TextField(), default=list, help_text="Its imports, as written.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tree", "path"], name="file_unique")]

    def __str__(self) -> str:
        return self.path


class Symbol(models.Model):
    file = models.ForeignKey(File, models.CASCADE, related_name="symbols")
    name = models.CharField(max_length=200, db_index=True, help_text="Such as Invoice.total.")
    kind = models.CharField(max_length=20)
    line = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.name


class Import(models.Model):
    file = models.ForeignKey(File, models.CASCADE, related_name="imports")
    target = models.ForeignKey(File, models.CASCADE, related_name="importers")

    def __str__(self) -> str:
        return f"Import {self.pk}"


class Exclusion(models.Model):
    """Files that one user keeps out of a repository's snapshot, whoever takes it."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="exclusions")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    glob = models.CharField(max_length=500)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.glob


class Branch(models.Model):
    """The work on one user's branch, by which any clone can tell whether it has been merged."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="branches")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    clone = models.CharField(max_length=64, help_text="The client's id for the clone that has it.")
    base = models.CharField(
        max_length=64, blank=True, help_text="Where it left the default branch."
    )
    changes = ArrayField(
        models.CharField(max_length=8), default=list, help_text="Digests of some changed lines."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name_plural = "branches"
        constraints = [
            models.UniqueConstraint(fields=["repository", "user", "name"], name="branch_unique")
        ]

    def __str__(self) -> str:
        return self.name
