"""What keeps wiki pages current: their owners, the code that has gone, and marks on pages."""

import re
import uuid
import zlib

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.utils import timezone

from memory.models.claims import Claim
from memory.models.pages import Page
from memory.models.sources import Passage
from memory.models.trees import Tree


def last_part(name: str) -> str:
    """Return `total` for `Invoice.total`, `Invoice::total` or `Invoice#total`."""
    return re.split(r"[.:#]", name)[-1]


def key_of_name(name: str) -> int:
    """Return the number by which a file's or symbol's bare name is looked up. Two may share one."""
    return zlib.crc32(name.encode()) >> 1


class Upkeep(models.Model):
    """Who looks after a page, when it is to be reviewed, and what its checks need."""

    page = models.OneToOneField(Page, models.CASCADE, primary_key=True, related_name="upkeep")
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    review_on = models.DateField(null=True)
    review_every = models.PositiveSmallIntegerField(
        null=True, help_text="The days from one review to the next."
    )
    reviewed_at = models.DateTimeField(null=True)
    reviewed_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    mentions = ArrayField(
        models.IntegerField(), default=list, help_text="The keys of the code that it names."
    )
    dismissed = ArrayField(
        models.UUIDField(), default=list, help_text="The causes that are not to mark it again."
    )
    awaits_check = models.BooleanField(default=False)

    class Meta:
        indexes = [
            GinIndex(fields=["mentions"], name="upkeep_by_mention"),
            models.Index(fields=["page"], condition=Q(awaits_check=True), name="upkeep_to_check"),
        ]

    def __str__(self) -> str:
        return f"Upkeep {str(self.pk)[:8]}"

    @property
    def is_review_due(self) -> bool:
        return self.review_on is not None and self.review_on <= timezone.localdate()


class Removal(models.Model):
    """A file, or a symbol in one, that the default branch had. The row goes if it comes back."""

    class State(models.TextChoices):
        PENDING = "pending", "No snapshot of the default branch has finished without it"
        NEW = "new", "The pages that name it have yet to be found"
        SETTLED = "settled"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    tree = models.ForeignKey(Tree, models.CASCADE, related_name="removals")
    path = models.CharField(max_length=500)
    symbol = models.CharField(max_length=200, blank=True)
    key = models.IntegerField(db_index=True)
    digest = models.CharField(max_length=100, blank=True, help_text="A file's, to find it again.")
    moved_to = models.CharField(max_length=500, blank=True)
    commit = models.CharField(max_length=64, blank=True, help_text="The first seen without it.")
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)

    class Meta:
        indexes = [models.Index(fields=["tree"], condition=Q(state="new"), name="removal_new")]

    def __str__(self) -> str:
        return f"Removal {str(self.pk)[:8]}"


class PageComparison(models.Model):
    """A claim that has yet to be compared with its Brain's pages."""

    claim = models.ForeignKey(Claim, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"Page comparison {self.pk}"


class Mark(models.Model):
    """Words on a page that a removal or a newer claim puts in doubt.

    It counts only while its passage is of the page's newest revision.
    """

    page = models.ForeignKey(Page, models.CASCADE, related_name="marks")
    passage = models.ForeignKey(Passage, models.CASCADE, related_name="+")
    line = models.PositiveIntegerField()
    quote = models.TextField()
    removal = models.ForeignKey(Removal, models.CASCADE, null=True, related_name="marks")
    claim = models.ForeignKey(Claim, models.CASCADE, null=True, related_name="marks")

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(removal=None) ^ Q(claim=None), name="mark_has_one_cause"
            )
        ]

    def __str__(self) -> str:
        return f"Mark {self.pk}"

    @property
    def cause(self) -> uuid.UUID:
        """The id of its removal or its claim. Unlike its own, that outlives an edit."""
        cause = self.removal_id or self.claim_id
        assert cause is not None
        return cause
