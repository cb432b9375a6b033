"""The search index, which can be rebuilt from claims and passages, and what was delivered."""

import re

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex, OpClass
from django.db import models
from django.db.models import Q
from django.db.models.functions import Cast
from pgvector.django import HalfVectorField, HnswIndex

from brains.models import Brain, Repository, Task
from memory.language.terms import without_badges
from memory.models.claims import Claim
from memory.models.sources import Passage, SharedBy, Source

# It ends each symbol of an outline, and would match any question about lines.
_LINE_NUMBER = re.compile(r"(?m) \(line \d+\)$")


class IndexPartition(models.Model):
    """Entries that have the same audience and scope.

    A recall first picks the partitions that its caller may read. Every index is keyed by them, so
    what is hidden is never ranked or counted. Equal partitions may exist, so writers never wait.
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

    def __str__(self) -> str:
        return f"IndexPartition {self.pk}"


class Entry(models.Model):
    """One recallable claim or passage, with copies of what ranking needs."""

    partition = models.ForeignKey(IndexPartition, models.CASCADE, related_name="entries")
    claim = models.OneToOneField(Claim, models.CASCADE, null=True, related_name="entry")
    passage = models.OneToOneField(Passage, models.CASCADE, null=True, related_name="entry")
    # Its passage takes it along when the source is deleted.
    source = models.ForeignKey(
        Source, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    position = models.PositiveIntegerField(null=True)
    author = models.CharField(max_length=200, blank=True)
    trusted = models.BooleanField()
    link_keys = ArrayField(models.TextField(), null=True, help_text="A claim's files and subject.")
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
    embedding_version = models.PositiveIntegerField(
        db_default=0,
        default=0,
        help_text="The id of the last EmbeddingVersion that embedded it, or 0.",
    )

    class Meta:
        verbose_name_plural = "entries"
        indexes = [
            models.Index(fields=["embedding_version", "-id"], name="entry_to_embed"),
            models.Index(fields=["source", "position"], name="entry_by_position"),
            models.Index(fields=["folder"], condition=~Q(folder=""), name="entry_by_folder"),
            # With fast updates, each search would read all that was written since the last vacuum.
            GinIndex(
                fields=["link_keys"],
                condition=Q(link_keys__isnull=False),
                fastupdate=False,
                name="entry_by_link_key",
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
        """The text that is indexed and embedded, with its titles or its speaker."""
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


def _copy_of_partition(*, db_index: bool = False) -> "models.ForeignKey[IndexPartition]":
    return models.ForeignKey(
        IndexPartition, models.DO_NOTHING, related_name="+", db_index=db_index, db_constraint=False
    )


class Posting(models.Model):
    """How often a term occurs in an entry: the inverted index behind BM25."""

    pk = models.CompositePrimaryKey("entry", "term")
    # No constraint: checking one for each term would double the cost of an import.
    entry = models.ForeignKey(
        Entry, models.CASCADE, related_name="postings", db_index=False, db_constraint=False
    )
    term = models.TextField(db_collation="C")
    partition = _copy_of_partition()
    frequency = models.PositiveSmallIntegerField()
    length = models.PositiveIntegerField(help_text="A copy of its entry's.")

    class Meta:
        indexes = [
            models.Index(
                fields=["term", "partition"],
                include=["entry", "frequency", "length"],
                name="posting_by_term",
            )
        ]

    def __str__(self) -> str:
        return self.term


class TermCount(models.Model):
    """BM25's statistics: summed, the rows of a term say how many of a partition's entries hold it.

    A trigger on the postings adds a row for each change, so writers never contend for a counter,
    and a job merges the rows. The empty term counts all entries.
    """

    partition = _copy_of_partition()
    term = models.TextField(db_collation="C")
    entries = models.IntegerField()
    occurrences = models.BigIntegerField()
    merged = models.BooleanField(db_default=False)

    class Meta:
        indexes = [
            models.Index(fields=["term", "partition"], name="term_count_by_term"),
            models.Index(fields=["id"], condition=Q(merged=False), name="term_count_to_merge"),
        ]

    def __str__(self) -> str:
        return self.term


class Embedding(models.Model):
    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="embedding")
    partition = _copy_of_partition(db_index=True)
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
        indexes = [models.Index(fields=["created_at"], name="delivery_by_time")]

    def __str__(self) -> str:
        return f"Delivery {self.pk}"


class Receipt(models.Model):
    """A task received a claim or passage."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="receipts")
    delivery = models.ForeignKey(
        Delivery, models.CASCADE, null=True, related_name="receipts", help_text="Null if asked for."
    )
    is_headline = models.BooleanField(default=False, help_text="It got only the claim's headline.")
    claim = models.ForeignKey(
        Claim, models.CASCADE, null=True, related_name="receipts", db_index=False
    )
    passage = models.ForeignKey(Passage, models.CASCADE, null=True, related_name="+")
    occasion = models.CharField(max_length=20)
    scores = models.JSONField(default=dict, help_text="Why it ranked: a score for each channel.")
    in_context = models.BooleanField(
        default=True, help_text="Whether the agent still has it, so that hooks need not repeat it."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [
            models.Index(fields=["created_at"], name="receipt_by_time"),
            models.Index(fields=["claim", "created_at"], name="receipt_by_claim"),
        ]

    def __str__(self) -> str:
        return f"Receipt {self.pk}"


class EmbeddingVersion(models.Model):
    """The model that made every stored vector. There is one row; its successor has a higher id."""

    model = models.CharField(max_length=300, help_text="The embedder's name.")
    probe = ArrayField(models.FloatField(), help_text="Its vector for a fixed text.")
    started_at = models.DateTimeField(auto_now_add=True)
    checked_at = models.DateTimeField(
        auto_now=True, help_text="When a newly started worker last found the model to be its own."
    )

    def __str__(self) -> str:
        return f"EmbeddingVersion {self.pk}"

    @property
    def dimensions(self) -> int:
        return len(self.probe)


class GraphSummary(models.Model):
    """What a job last found in the part of a Brain's graph that all its members see."""

    brain = models.OneToOneField(Brain, models.CASCADE, primary_key=True, related_name="+")
    communities = models.JSONField(
        help_text="Each with its size and its most central nodes, as [id, centrality]."
    )
    computed_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "graph summaries"

    def __str__(self) -> str:
        return f"Graph of Brain {self.pk}"
