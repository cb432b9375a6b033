"""The search index. It is derived from claims and passages, and can be rebuilt from them."""

from django.conf import settings
from django.contrib.postgres.indexes import OpClass
from django.db import models
from django.db.models import Q
from django.db.models.functions import Cast
from pgvector.django import HalfVectorField, HnswIndex

from brains.models import Brain, Repository, Task
from memory.models.claims import Claim
from memory.models.sources import Passage


class Entry(models.Model):
    """One recallable claim or passage, with copies of what decides who may recall it."""

    brain = models.ForeignKey(Brain, models.CASCADE, related_name="+")
    claim = models.OneToOneField(Claim, models.CASCADE, null=True, related_name="entry")
    passage = models.OneToOneField(Passage, models.CASCADE, null=True, related_name="entry")
    repository = models.ForeignKey(Repository, models.CASCADE, null=True, related_name="+")
    environment = models.CharField(max_length=60, blank=True)
    private_to = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+"
    )
    in_session = models.BooleanField(default=False)
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)
    excerpt = models.TextField(
        blank=True,
        help_text="A claim's text, or what curation left of a passage. Empty for a whole passage.",
    )
    length = models.PositiveIntegerField(help_text="Its number of terms.")
    embedded = models.BooleanField(default=False)

    class Meta:
        verbose_name_plural = "entries"
        indexes = [models.Index(fields=["id"], condition=Q(embedded=False), name="entry_to_embed")]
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
        if passage.kind == Passage.Kind.TEXT:
            return f"{passage.source.title}\n{text}"
        return f"{passage.speaker}: {text}" if passage.speaker else text


class Posting(models.Model):
    """How often a term occurs in an entry: the inverted index behind BM25."""

    pk = models.CompositePrimaryKey("entry", "term")
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="postings", db_index=False)
    term = models.TextField(db_collation="C")
    brain = models.ForeignKey(
        Brain, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    frequency = models.PositiveSmallIntegerField()

    class Meta:
        indexes = [
            models.Index(
                fields=["brain", "term"], include=["entry", "frequency"], name="posting_by_term"
            )
        ]

    def __str__(self) -> str:
        return self.term


class Embedding(models.Model):
    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="embedding")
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


class Receipt(models.Model):
    """A task received a claim or passage."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="receipts")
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
