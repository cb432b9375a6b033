"""Wiki pages. Each revision and attachment is a source, which holds its title, author and time."""

import re
import unicodedata
import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Func, Q, Value
from django.urls import reverse

from brains.models import Brain
from memory.models.sources import Source

_APOSTROPHES = re.compile("['\u2019]")
# C, C++ and C# are three pages.
_SUFFIX = re.compile(r"(?<=\w)[+#]{1,2}(?![\w+#])")
_SPELT = str.maketrans({"+": " plus", "#": " sharp"})

NAME_CHARACTERS = 200
# A page's slug is its name. Further pages of that name add a number, as in `setup--2`.
NUMBER_SIGN = "--"
SLUG_CHARACTERS = NAME_CHARACTERS + 10
NAME_IN_SLUG = Func(
    F("slug"), Value(NUMBER_SIGN), Value(1), function="split_part", output_field=models.TextField()
)


def slug_of(title: str) -> str:
    """Return a title without case, spacing or punctuation. This is a page's name in links.

    Django's slugify would drop the vowel signs of scripts such as Devanagari.
    """
    text = _APOSTROPHES.sub("", unicodedata.normalize("NFKC", title).casefold())
    text = _SUFFIX.sub(lambda suffix: suffix[0].translate(_SPELT), text)
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split()
    # An emoji leaves its variation selector behind, which is a mark without a letter.
    kept = (word for word in words if any(map(str.isalnum, word)))
    return "-".join(kept)[:NAME_CHARACTERS].rstrip("-")


def name_in(slug: str) -> str:
    return slug.partition(NUMBER_SIGN)[0]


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
    former_parents = ArrayField(
        models.UUIDField(), default=list, help_text="So that links by path outlive a move."
    )
    source = models.OneToOneField(
        Source, models.CASCADE, related_name="page", help_text="That of its newest revision."
    )
    deleted_at = models.DateTimeField(null=True)
    imported_under = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="+", help_text="Its import's parent."
    )
    import_key = models.CharField(
        max_length=64, default="", db_index=True, help_text="A digest of the path it came from."
    )
    import_digest = models.CharField(
        max_length=64, default="", help_text="Of its title and text, as they were imported."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["brain", "slug"], condition=Q(deleted_at=None), name="page_slug_unique"
            )
        ]
        indexes = [models.Index(F("brain"), NAME_IN_SLUG, name="page_by_name")]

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

    class Meta:
        indexes = [models.Index(NAME_IN_SLUG, name="page_revision_by_name")]

    def __str__(self) -> str:
        return f"Page revision {str(self.pk)[:8]}"


class PageLink(models.Model):
    """A `[[link]]` in a page's newest revision, under one of the names that it could mean."""

    page = models.ForeignKey(Page, models.CASCADE, related_name="links")
    slug = models.CharField(max_length=NAME_CHARACTERS, db_index=True)
    target = models.CharField(max_length=200, default="", help_text="As it was written.")

    def __str__(self) -> str:
        return f"Page link {self.pk}"


class AttachmentManager(models.Manager["Attachment"]):
    def get_queryset(self) -> models.QuerySet["Attachment"]:
        """Leave out the two columns that can hold megabytes, until they are asked for."""
        return super().get_queryset().defer("content", "text")


class Attachment(models.Model):
    """A file on a page. Its source holds its name and, if it is a document, its passages."""

    source = models.OneToOneField(
        Source, models.CASCADE, primary_key=True, related_name="attachment"
    )
    page = models.ForeignKey(
        Page,
        models.CASCADE,
        null=True,
        related_name="attachments",
        help_text="None while the page that it was uploaded for is still to be created.",
    )
    media_type = models.CharField(max_length=40)
    size = models.PositiveIntegerField(help_text="In bytes. It is 0 once the content is erased.")
    content = models.BinaryField()
    text = models.TextField(
        blank=True, help_text="All that it says, secrets too, so that erasing a string finds it."
    )
    removed_at = models.DateTimeField(null=True)

    objects = AttachmentManager()

    class Meta:
        base_manager_name = "objects"

    def __str__(self) -> str:
        return f"Attachment {str(self.pk)[:8]}"

    def get_absolute_url(self) -> str:
        return reverse("attachment", args=[self.source.brain.slug, self.pk])

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")
