"""Wiki pages. Each revision is a source, which holds its title, author and time."""

import re
import unicodedata
import uuid

from django.db import models
from django.db.models import Q
from django.urls import reverse

from brains.models import Brain
from memory.models.sources import Source

_APOSTROPHES = re.compile("['\u2019]")
# C, C++ and C# are three pages.
_SUFFIX = re.compile(r"(?<=\w)[+#]{1,2}(?![\w+#])")
_SPELT = str.maketrans({"+": " plus", "#": " sharp"})

SLUG_CHARACTERS = 200


def slug_of(title: str) -> str:
    """Return a title without case, spacing or punctuation. Links match pages by this.

    Django's slugify would drop the vowel signs of scripts such as Devanagari.
    """
    text = _APOSTROPHES.sub("", unicodedata.normalize("NFKC", title).casefold())
    text = _SUFFIX.sub(lambda suffix: suffix[0].translate(_SPELT), text)
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split()
    # An emoji leaves its variation selector behind, which is a mark without a letter.
    kept = (word for word in words if any(map(str.isalnum, word)))
    return "-".join(kept)[:SLUG_CHARACTERS].rstrip("-")


class Page(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="pages")
    slug = models.CharField(max_length=SLUG_CHARACTERS)
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    lifted_from = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        related_name="lifted",
        help_text="Its deleted parent, to which it returns if that is restored.",
    )
    source = models.OneToOneField(
        Source, models.CASCADE, related_name="page", help_text="That of its newest revision."
    )
    deleted_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["brain", "slug"], condition=Q(deleted_at=None), name="page_slug_unique"
            )
        ]

    def __str__(self) -> str:
        return f"Page {str(self.pk)[:8]}"

    def get_absolute_url(self) -> str:
        if self.deleted_at:
            return reverse("page_history", args=[self.brain.slug, self.pk])
        return reverse("page", args=[self.brain.slug, self.slug])


class PageRevision(models.Model):
    """A page's text at one time, numbered by its source's version. Only erasure alters it."""

    source = models.OneToOneField(
        Source, models.CASCADE, primary_key=True, related_name="page_revision"
    )
    page = models.ForeignKey(Page, models.CASCADE, related_name="revisions")
    slug = models.CharField(
        max_length=SLUG_CHARACTERS,
        db_index=True,
        help_text="The page's at the time, so that links outlive a new title.",
    )
    text = models.TextField(blank=True)
    note = models.CharField(max_length=200, blank=True)

    def __str__(self) -> str:
        return f"Page revision {str(self.pk)[:8]}"


class PageLink(models.Model):
    """A `[[link]]` in a page's newest revision. Its target need not exist."""

    page = models.ForeignKey(Page, models.CASCADE, related_name="links")
    slug = models.CharField(max_length=SLUG_CHARACTERS, db_index=True)

    def __str__(self) -> str:
        return f"Page link {self.pk}"
