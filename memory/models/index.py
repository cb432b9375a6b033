"""The search index. It is derived from claims and passages, and can be rebuilt from them."""

import re

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex, OpClass
from django.db import models
from django.db.models import Q
from django.db.models.functions import Cast
from pgvector.django import HalfVectorField, HnswIndex

from brains.models import Brain, Repository, Task
from memory.language.badges import without_badges
from memory.models.claims import Claim
from memory.models.sources import Passage, SharedBy, Source

# It ends each symbol of an outline, and would match any question about lines.
_LINE_NUMBER = re.compile(r"(?m) \(line \d+\)$")


class Shelf(models.Model):
    """Entries that have the same audience and scope.

    A recall first picks the shelves that its caller may read. Every index is keyed by shelf, so
    what is hidden is never ranked or counted. Equal shelves may exist, so writers never wait.
    """

    brain = models.ForeignKey(Brain, models.CASCADE, related_name="+")
    repository = models.ForeignKey(Repository, models.CASCADE, null=True, related_name="+")
    environment = models.CharField(max_length=60, blank=True)
    private_to = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+"
    )
    in_session = models.BooleanField(default=False)
    shared_by = models.CharField(max_length=6, choices=SharedBy, blank=True, default="")
    superseded = models.BooleanField(default=False)
    holds_claims = models.BooleanField(
        help_text="Claims are kept apart, so a search for them reads no passages."
    )

    class Meta:
        verbose_name_plural = "shelves"

    def __str__(self) -> str:
        return f"Shelf {self.pk}"


class Entry(models.Model):
    """One recallable claim or passage, with copies of what ranking needs."""

    shelf = models.ForeignKey(Shelf, models.CASCADE, related_name="entries")
    claim = models.OneToOneField(Claim, models.CASCADE, null=True, related_name="entry")
    passage = models.OneToOneField(Passage, models.CASCADE, null=True, related_name="entry")
    # Its passage takes it along when the source is deleted.
    source = models.ForeignKey(
        Source, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    position = models.PositiveIntegerField(null=True)
    author = models.CharField(max_length=200, blank=True)
    trusted = models.BooleanField()
    ties = ArrayField(models.TextField(), null=True, help_text="A claim's files and subject.")
    folder = models.CharField(
        max_length=500, blank=True, db_default="", help_text="A claim's or an instruction file's."
    )
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)
    excerpt = models.TextField(
        blank=True,
        help_text="A claim's text, or what curation left of a passage. Empty for a whole passage.",
    )
    length = models.PositiveIntegerField(help_text="Its number of terms.")
    generation = models.PositiveIntegerField(
        db_default=0, default=0, help_text="The id of the last Generation that embedded it, or 0."
    )

    class Meta:
        verbose_name_plural = "entries"
        indexes = [
            models.Index(fields=["generation", "-id"], name="entry_to_embed"),
            models.Index(fields=["source", "position"], name="entry_by_position"),
            models.Index(fields=["folder"], condition=~Q(folder=""), name="entry_by_folder"),
            # With fast updates, each search would read all that was written since the last vacuum.
            GinIndex(
                fields=["ties"],
                condition=Q(ties__isnull=False),
                fastupdate=False,
                name="entry_by_tie",
            ),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(claim=None) ^ Q(passage=None), name="entry_is_claim_or_passage"
            )
        ]

    def __str__(self) -> str:
        return f"Entry {self.pk}"

    @property
    def searchable_text(self) -> str:
        passage = self.passage
        if passage is None:
            return self.excerpt
        text = self.excerpt or passage.text
        if passage.kind in (Passage.Kind.TEXT, Passage.Kind.CODE, Passage.Kind.OUTLINE):
            source = passage.source
            if passage.kind == Passage.Kind.OUTLINE:
                text = _LINE_NUMBER.sub("", text)
            names = dict.fromkeys((source.title, source.path, passage.heading))
            return "\n".join([*filter(None, names), without_badges(text)])
        return f"{passage.speaker}: {text}" if passage.speaker else text


def _copy_of_shelf(*, db_index: bool = False) -> "models.ForeignKey[Shelf]":
    return models.ForeignKey(
        Shelf, models.DO_NOTHING, related_name="+", db_index=db_index, db_constraint=False
    )


class Posting(models.Model):
    """How often a term occurs in an entry: the inverted index behind BM25."""

    pk = models.CompositePrimaryKey("entry", "term")
    # No constraint: checking one for each term would double the cost of an import.
    entry = models.ForeignKey(
        Entry, models.CASCADE, related_name="postings", db_index=False, db_constraint=False
    )
    term = models.TextField(db_collation="C")
    shelf = _copy_of_shelf()
    frequency = models.PositiveSmallIntegerField()
    length = models.PositiveIntegerField(help_text="A copy of its entry's.")

    class Meta:
        indexes = [
            models.Index(
                fields=["term", "shelf"],
                include=["entry", "frequency", "length"],
                name="posting_by_term",
            )
        ]

    def __str__(self) -> str:
        return self.term


class Tally(models.Model):
    """BM25's statistics: summed, the rows of a term say how many of a shelf's entries hold it.

    A trigger on the postings adds a row for each change, so writers never contend for a counter,
    and a job merges the rows. The empty term counts all entries.
    """

    shelf = _copy_of_shelf()
    term = models.TextField(db_collation="C")
    entries = models.IntegerField()
    occurrences = models.BigIntegerField()
    merged = models.BooleanField(db_default=False)

    class Meta:
        verbose_name_plural = "tallies"
        indexes = [
            models.Index(fields=["term", "shelf"], name="tally_by_term"),
            models.Index(fields=["id"], condition=Q(merged=False), name="tally_to_merge"),
        ]

    def __str__(self) -> str:
        return self.term


class Embedding(models.Model):
    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="embedding")
    shelf = _copy_of_shelf(db_index=True)
    model = models.CharField(max_length=300)
    dimensions = models.PositiveSmallIntegerField()
    vector = HalfVectorField()

    class Meta:
        # HNSW needs a fixed size, so the column is untyped and each size gets its own index.
        indexes = [
            HnswIndex(
                OpClass(Cast("vector", HalfVectorField(dimensions=384)), name="halfvec_ip_ops"),
                condition=Q(dimensions=384),
                name="embedding_nearest_384",
            )
        ]

    def __str__(self) -> str:
        return f"Embedding {self.pk}"


class Delivery(models.Model):
    """The memory in one hook's answer."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="deliveries")
    key = models.CharField(max_length=64, blank=True, help_text="The hook's name for its request.")
    subagent = models.CharField(max_length=200, blank=True, help_text="Empty for the main agent.")
    occasion = models.CharField(max_length=20)
    size = models.PositiveIntegerField(help_text="In bytes.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return f"Delivery {self.pk}"


class Receipt(models.Model):
    """A task received a claim or passage."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="receipts")
    delivery = models.ForeignKey(
        Delivery, models.CASCADE, null=True, related_name="receipts", help_text="Null if asked for."
    )
    is_headline = models.BooleanField(default=False, help_text="It got only the claim's headline.")
    claim = models.ForeignKey(Claim, models.CASCADE, null=True, related_name="receipts")
    passage = models.ForeignKey(Passage, models.CASCADE, null=True, related_name="+")
    occasion = models.CharField(max_length=20)
    scores = models.JSONField(default=dict, help_text="Why it ranked: a score for each channel.")
    in_context = models.BooleanField(
        default=True, help_text="Whether the agent still has it, so that hooks need not repeat it."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Receipt {self.pk}"
