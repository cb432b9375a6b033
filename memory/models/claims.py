"""Claims, with their revisions, citations, anchors and review decisions."""

import uuid
from enum import Flag, auto
from typing import Self

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models.functions import Coalesce
from django.urls import reverse

from brains.models import Brain, Device, Repository, Task
from memory.models.sources import Origin, Passage, Source


class ReasonCode(models.TextChoices):
    """Why a claim has its status. Code reads this, and people read the `reason` beside it."""

    QUOTE_NOT_FOUND = "quote_not_found"
    DETAIL_NOT_FOUND = "detail_not_found"
    MISSTATED = "misstated"
    OUTSIDE_CONTENT = "outside_content"
    NO_EVIDENCE = "no_evidence"
    UNREVIEWED_FINDING = "unreviewed_finding"
    AWAITING_JUDGEMENT = "awaiting_judgement"
    JUDGED_UNSUPPORTED = "judged_unsupported"
    CONTRADICTION = "contradiction"
    PROPOSED_REPLACEMENT = "proposed_replacement"
    SOURCE_CHANGED = "source_changed"
    CODE_CHANGED = "code_changed"
    LATER_VALUE = "later_value"
    REPLACED = "replaced"
    REPLACEMENT_REJECTED = "replacement_rejected"
    RESTATEMENT = "restatement"
    BRANCH_ABANDONED = "branch_abandoned"


class Basis(models.TextChoices):
    """What a claim rests on."""

    PERSON = "person", "A person's words"
    RESULT = "result", "A result"
    FINDING = "finding", "An agent's finding"


class Trait(Flag):
    """How a kind of claim is treated. `Claim.Kind` gives each kind its traits."""

    RULING = auto()  # It needs a person's words, and is delivered ahead of other kinds.
    EVENT = auto()  # It records what happened, so it contradicts no other claim.
    REMEDY = auto()  # It may answer a command that failed.
    CAUTION = auto()  # It is delivered when the agent runs a command that it mentions.
    EXTRACTABLE = auto()  # The server's model may propose it.
    EVERY_BRANCH = auto()  # It is never limited to its session's branch or folder.
    SKILL_SOURCE = auto()  # A skill can be drafted from it.


class Claim(models.Model):
    # tests/memory/test_kinds.py names the copies that must follow a change to this list.
    class Kind(models.TextChoices):
        traits: Trait

        DECISION = "decision", Trait.EXTRACTABLE | Trait.RULING | Trait.CAUTION
        FIX = "fix", Trait.EXTRACTABLE | Trait.EVENT | Trait.REMEDY | Trait.SKILL_SOURCE
        INVESTIGATION = (
            "investigation",
            Trait.EXTRACTABLE | Trait.EVENT | Trait.REMEDY | Trait.CAUTION,
        )
        PROCEDURE = (
            "procedure",
            Trait.EXTRACTABLE | Trait.REMEDY | Trait.CAUTION | Trait.SKILL_SOURCE,
        )
        HANDOVER = "handover", Trait.EVENT | Trait.EVERY_BRANCH
        FACT = "fact", Trait.EXTRACTABLE
        PREFERENCE = "preference", Trait.EXTRACTABLE | Trait.CAUTION | Trait.EVERY_BRANCH
        CONSTRAINT = "constraint", Trait.EXTRACTABLE | Trait.RULING | Trait.CAUTION
        NOTE = "note", Trait.EXTRACTABLE | Trait.REMEDY | Trait.CAUTION

        def __new__(cls, value: str, traits: Trait | None = None) -> Self:
            kind = str.__new__(cls, value)
            kind._value_, kind.traits = value, traits or Trait(0)
            return kind

        @classmethod
        def having(cls, trait: Trait) -> list[Self]:
            return [kind for kind in cls if trait in kind.traits]

    class Status(models.TextChoices):
        ACTIVE = "active"
        UNVERIFIED = "unverified"
        HELD = "held"
        SUPERSEDED = "superseded"
        FORGOTTEN = "forgotten"
        WITHDRAWN = "withdrawn"

    class Proposer(models.TextChoices):
        PERSON = "person", "Written by a person"
        AGENT = "agent", "Contributed by an agent"
        RULE = "rule", "Learned by rule"
        MODEL = "model", "Learned by a model"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="claims")
    kind = models.CharField(max_length=20, choices=Kind)
    text = models.TextField(help_text="A copy of the newest revision's text.")
    applies_when = models.CharField(
        max_length=200, blank=True, help_text="The task or symptom for which it matters."
    )
    files = ArrayField(models.CharField(max_length=500), default=list, blank=True)
    standing = models.BooleanField(default=False, help_text="A rule for all work in its scope.")
    revision = models.PositiveIntegerField(default=1)
    fingerprint = models.CharField(max_length=64, editable=False)
    terms = ArrayField(models.TextField(), default=list, editable=False)
    subject = models.CharField(max_length=200, blank=True)
    predicate = models.CharField(max_length=60, blank=True)
    value = models.CharField(max_length=500, blank=True)
    pinned = models.BooleanField(default=False)
    status = models.CharField(max_length=20, choices=Status)
    reason = models.TextField(blank=True, help_text="Why it has this status.")
    reason_code = models.CharField(max_length=30, choices=ReasonCode, blank=True)
    basis = models.CharField(max_length=10, choices=Basis, blank=True)
    origin = models.CharField(max_length=10, choices=Proposer)
    by_retired_rule = models.BooleanField(
        default=False, help_text="Made by a rule that proved unreliable. Hooks wait for a review."
    )
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="claims")
    device = models.ForeignKey(Device, models.SET_NULL, null=True, related_name="claims")
    repository = models.ForeignKey(Repository, models.RESTRICT, null=True, related_name="claims")
    environment = models.CharField(max_length=60, blank=True)
    folder = models.CharField(max_length=500, blank=True, help_text="It holds only in there.")
    branch = models.CharField(
        max_length=200, blank=True, help_text="The unmerged branch of which it is true."
    )
    awaits_comparison = models.BooleanField(
        default=False, help_text="It has yet to be compared with the claims near it."
    )
    valid_from = models.DateTimeField(help_text="When it became true.")
    valid_until = models.DateTimeField(null=True)
    restated_at = models.DateTimeField(
        null=True, help_text="The last time at which it was said to hold."
    )
    superseded_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="superseded")
    replaces = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="The claim that its author meant it to replace.",
    )
    learned_from = models.ForeignKey(Source, models.SET_NULL, null=True, related_name="+")
    task = models.ForeignKey(Task, models.SET_NULL, null=True, related_name="claims")
    created_at = models.DateTimeField(auto_now_add=True)
    reviewed_at = models.DateTimeField(null=True, help_text="When a person last vouched for it.")
    trusted_at = models.DateTimeField(
        null=True, help_text="When it was first trusted. Until then, not every member sees it."
    )
    use_count = models.PositiveIntegerField(
        default=0, help_text="How often it was opened or helped: once a task, or a user and day."
    )
    last_needed_at = models.DateTimeField(null=True, help_text="When it was last opened or helped.")

    class Meta:
        indexes = [
            models.Index(fields=["brain", "fingerprint"], name="claim_by_fingerprint"),
            models.Index(fields=["brain", "predicate", "subject"], name="claim_by_predicate"),
            GinIndex(fields=["terms"], fastupdate=False, name="claim_by_term"),
            models.Index(fields=["brain", "-created_at"], name="claim_newest"),
            # Each prompt asks which claims have become recallable since the last one.
            models.Index("brain", Coalesce("trusted_at", "created_at"), name="claim_by_arrival"),
            models.Index(
                fields=["brain"],
                condition=models.Q(awaits_comparison=True),
                name="claim_to_compare",
            ),
            models.Index(
                fields=["repository"], condition=~models.Q(branch=""), name="claim_on_a_branch"
            ),
            GinIndex(
                fields=["terms"],
                condition=models.Q(status__in=["superseded", "forgotten", "withdrawn"]),
                fastupdate=False,
                name="ended_claim_by_term",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {str(self.pk)[:8]}"

    def get_absolute_url(self) -> str:
        return reverse("claim", args=[self.brain.slug, self.pk])

    @property
    def url(self) -> str:
        return settings.PUBLIC_URL + self.get_absolute_url()

    def has_trait(self, trait: Trait) -> bool:
        return trait in Claim.Kind(self.kind).traits

    @property
    def is_current(self) -> bool:
        """Whether it is recalled or waits for review, and so is not yet history."""
        return self.status in (*RECALLED, Claim.Status.HELD)

    @property
    def is_retired(self) -> bool:
        """Whether a retired rule made it, and nobody has reviewed it. `RETIRED` is the filter."""
        return self.by_retired_rule and not self.reviewed_at

    @property
    def rests_on(self) -> Basis | None:
        """The basis that readers are shown. A reviewed claim counts as a person's words."""
        if self.reviewed_at:
            return Basis.PERSON
        return Basis(self.basis) if self.basis and self.trusted_at else None


RECALLED = (Claim.Status.ACTIVE, Claim.Status.UNVERIFIED)
ENDED = (Claim.Status.SUPERSEDED, Claim.Status.FORGOTTEN, Claim.Status.WITHDRAWN)
# Hooks leave these out, and Review offers them.
RETIRED = models.Q(by_retired_rule=True, reviewed_at=None)


class Revision(models.Model):
    """A claim's wording and status after one change. Only erasure alters these rows."""

    claim = models.ForeignKey(Claim, models.CASCADE, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    action = models.CharField(max_length=20, default="recorded")
    text = models.TextField()
    status = models.CharField(max_length=20, choices=Claim.Status)
    reason = models.TextField(blank=True)
    reason_code = models.CharField(max_length=30, choices=ReasonCode, blank=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["claim", "number"], name="revision_number_unique")
        ]

    def __str__(self) -> str:
        return f"Revision {self.number}"


class Citation(models.Model):
    """An exact quote. It copies what a reader needs, since its passage may be private or expire.

    A quote that was found in no passage has no source and no origin.
    """

    claim = models.ForeignKey(Claim, models.CASCADE, related_name="citations")
    source = models.ForeignKey(Source, models.CASCADE, null=True, related_name="citations")
    passage = models.ForeignKey(Passage, models.SET_NULL, null=True, related_name="citations")
    quote = models.TextField()
    ref = models.CharField(max_length=500, blank=True)
    kind = models.CharField(max_length=10, choices=Passage.Kind, blank=True)
    origin = models.CharField(max_length=10, choices=Origin, blank=True)
    succeeded = models.BooleanField(null=True)
    is_repetition = models.BooleanField(default=False, help_text="It came with a restatement.")
    is_gone = models.BooleanField(default=False, help_text="Its source's next version lacks it.")
    is_corrected = models.BooleanField(
        default=False, help_text="It says what a correction has since changed."
    )
    at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Citation {self.pk}"


class AnchorsInForce(models.Manager["Anchor"]):
    def get_queryset(self) -> models.QuerySet["Anchor"]:
        return super().get_queryset().filter(is_dismissed=False)


class Anchor(models.Model):
    """Code that a claim rests on. Clients look for its text, so lines may move."""

    claim = models.ForeignKey(Claim, models.CASCADE, related_name="anchors")
    citation = models.ForeignKey(Citation, models.SET_NULL, null=True, related_name="anchors")
    path = models.CharField(max_length=500)
    commit = models.CharField(max_length=64, blank=True)
    branch = models.CharField(max_length=200, blank=True)
    line = models.PositiveIntegerField(null=True)
    text = models.TextField(blank=True, help_text="Empty if the file need only exist.")
    whole_lines = models.BooleanField(default=False)
    copies = models.PositiveSmallIntegerField(default=1)
    is_gone = models.BooleanField(default=False, help_text="The default branch no longer has it.")
    is_dismissed = models.BooleanField(
        default=False, help_text="A reviewer accepted the claim without it. Kept for undoing that."
    )

    # The first manager is the one behind `claim.anchors`. Erasure needs the second.
    in_force = AnchorsInForce()
    objects = models.Manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.path


class Conflict(models.Model):
    """A claim seems to contradict an earlier one. The row lasts until a person decides.

    It is unrelated to the error `brains.core.errors.StateConflict`. Prefer `claim.conflicts`,
    `claim.challenges` and `revising.add_conflicts` to importing it.
    """

    claim = models.ForeignKey(Claim, models.CASCADE, related_name="conflicts", db_index=False)
    other = models.ForeignKey(Claim, models.CASCADE, related_name="challenges")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["claim", "other"], name="conflict_unique")]

    def __str__(self) -> str:
        return f"Conflict {self.pk}"


class Decision(models.Model):
    """One review action, kept so that its user can undo it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    brain = models.ForeignKey(Brain, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    action = models.CharField(max_length=20)
    is_reversible = models.BooleanField(default=True)
    created_at = models.DateTimeField(auto_now_add=True)
    undone_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Decision {str(self.pk)[:8]}"


class Change(models.Model):
    """What a decision did to one claim, as ids and times. It holds no text."""

    decision = models.ForeignKey(Decision, models.CASCADE, related_name="changes")
    claim = models.ForeignKey(Claim, models.SET_NULL, null=True, related_name="+")
    revision = models.PositiveIntegerField(help_text="At any other, the claim has changed since.")
    before = models.JSONField(null=True, help_text="Null if the decision made the claim.")
    after = models.JSONField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Change {self.pk}"


class Predicate(models.Model):
    """A predicate that a manager added to the built-in ones."""

    brain = models.ForeignKey(Brain, models.CASCADE, related_name="predicates")
    name = models.CharField(max_length=60)
    description = models.CharField(max_length=200, blank=True)
    multi_valued = models.BooleanField(default=False)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["brain", "name"], name="predicate_unique")]

    def __str__(self) -> str:
        return self.name
