"""What a Brain captures, which language model it may use, and the work that waits for it."""

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone
from guardian.models import UserObjectPermissionBase

from brains.models import Brain
from memory.models.claims import Claim
from memory.models.sources import Source

DEFAULT_RETENTION_DAYS = 30
LEAST_DAILY_TOKENS = 10_000


class CapturePolicy(models.Model):
    """What a Brain keeps of its sessions, and how long. Without a row it has the defaults."""

    brain = models.OneToOneField(
        Brain, models.CASCADE, primary_key=True, related_name="capture_policy"
    )
    excluded_kinds = ArrayField(models.CharField(max_length=10), default=list)
    excluded_tools = ArrayField(models.CharField(max_length=200), default=list)
    excluded_paths = ArrayField(models.CharField(max_length=200), default=list)
    max_characters = models.PositiveIntegerField(default=16_000)
    retention_days = models.PositiveIntegerField(default=DEFAULT_RETENTION_DAYS)
    applied = models.BooleanField(
        default=True, help_text="False until the job has applied a change to stored sessions."
    )
    applied_through = models.UUIDField(
        null=True, editable=False, help_text="The last session, by id, that the job has reached."
    )

    class Meta:
        verbose_name_plural = "capture policies"

    def __str__(self) -> str:
        return f"Capture policy of {self.brain}"


class BrainPolicies(Brain):
    """A proxy that gives a Brain's policies their own page in the admin."""

    class Meta:
        proxy = True
        verbose_name = verbose_name_plural = "policies"
        default_permissions = ["view", "change"]


class Provider(models.Model):
    """A language model's endpoint and key. Only an administrator sets these."""

    class Protocol(models.TextChoices):
        ANTHROPIC = "anthropic", "Anthropic"
        OPENAI = "openai", "OpenAI-compatible"

    name = models.SlugField(unique=True)
    protocol = models.CharField(max_length=10, choices=Protocol)
    base_url = models.CharField(
        "base URL",
        max_length=300,
        blank=True,
        help_text=(
            "Such as http://127.0.0.1:11434/v1, or an Azure OpenAI endpoint or target URI. "
            "Leave it empty for the vendor's own API."
        ),
    )
    sealed_key = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["name"]
        permissions = [("grant_provider", "May grant the provider to Brains")]

    def __str__(self) -> str:
        return self.name


class ProviderKeeper(UserObjectPermissionBase):
    """A staff user who may grant one provider, as a superuser may grant any."""

    content_object = models.ForeignKey(Provider, models.CASCADE, related_name="keepers")


class ProviderGrant(models.Model):
    """Lets a Brain spend a provider's key. Without one, no Brain does."""

    provider = models.ForeignKey(Provider, models.CASCADE, related_name="grants")
    brain = models.ForeignKey(
        Brain, models.CASCADE, null=True, blank=True, related_name="provider_grants"
    )
    for_personal_brains = models.BooleanField("or every personal Brain", default=False)
    allowed_models = ArrayField(
        models.CharField(max_length=200),
        default=list,
        blank=True,
        help_text="Separated by commas. Leave it empty for any.",
    )
    daily_tokens = models.PositiveIntegerField(
        "most tokens a day",
        default=200_000,
        validators=[MinValueValidator(LEAST_DAILY_TOKENS)],
        help_text="For each Brain.",
    )

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(brain=None, for_personal_brains=True)
                | models.Q(brain__isnull=False, for_personal_brains=False),
                name="grant_names_brain_or_personal",
                violation_error_message="Choose either a Brain or every personal Brain.",
            ),
            models.UniqueConstraint(
                fields=["provider", "brain"],
                nulls_distinct=False,
                name="provider_granted_once",
                violation_error_message="That Brain has a grant already. Change that one.",
            ),
        ]

    def __str__(self) -> str:
        return f"Grant of {self.provider}"

    def allows(self, model: str) -> bool:
        return not self.allowed_models or model in self.allowed_models


class Sendable(models.TextChoices):
    PROMPTS = "prompts"
    REPLIES = "replies"
    COMMANDS = "commands"
    EDITS = "edits"
    TOOLS = "tools"
    DOCUMENTS = "documents"


def _conversation_only() -> list[str]:
    return [Sendable.PROMPTS, Sendable.REPLIES]


class ModelPolicy(models.Model):
    """Whether and how a Brain uses a language model, and how that is going."""

    brain = models.OneToOneField(
        Brain, models.CASCADE, primary_key=True, related_name="model_policy"
    )
    enabled = models.BooleanField(default=False)
    provider = models.ForeignKey(Provider, models.SET_NULL, null=True, related_name="+")
    model = models.CharField(max_length=200, blank=True)
    may_send = ArrayField(
        models.CharField(max_length=10, choices=Sendable), default=_conversation_only
    )
    daily_tokens = models.PositiveIntegerField(default=200_000)

    last_success_at = models.DateTimeField(null=True)
    last_error = models.CharField(max_length=300, blank=True)
    last_error_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0, help_text="Since the model last answered.")
    was_cut_off = models.BooleanField(
        default=False, help_text="Whether this model has run past an output cap."
    )
    paused_until = models.DateTimeField(default=timezone.now)
    leased_until = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name_plural = "model policies"

    def __str__(self) -> str:
        return f"Model policy of {self.brain}"


class ModelFault(models.TextChoices):
    """Why a provider that works gave no usable answer to one question."""

    CUT_OFF = "cut_off", "The model reached its output cap before it finished its answer."
    REFUSED = "refused", "The model, or its provider's content filter, refused to answer."
    TOO_LONG = "too_long", "The request was too long for the model."
    MALFORMED = "malformed", "The model's answer was not the JSON asked for."


class ModelWork(models.Model):
    """A window of a source to learn from, or a claim to judge. It stays until it is done."""

    brain = models.ForeignKey(Brain, models.CASCADE, related_name="model_work")
    source = models.ForeignKey(Source, models.CASCADE, null=True, related_name="model_work")
    first = models.PositiveIntegerField(default=0)
    last = models.PositiveIntegerField(default=0)
    claim = models.OneToOneField(Claim, models.CASCADE, null=True, related_name="model_work")
    attempts = models.PositiveIntegerField(default=0)
    faults = models.PositiveIntegerField(default=0, help_text="Attempts with no usable answer.")
    cut_off_at = models.PositiveIntegerField(default=0, help_text="The cap that was too low.")
    deferred_until = models.DateTimeField(null=True)
    set_aside_for = models.CharField(max_length=10, choices=ModelFault, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "model work"
        constraints = [
            models.CheckConstraint(
                condition=models.Q(source=None) ^ models.Q(claim=None),
                name="work_is_window_or_claim",
            )
        ]

    def __str__(self) -> str:
        return f"{'Judgement' if self.claim_id else 'Window'} {self.pk}"


class Spend(models.Model):
    """Tokens that a Brain has used or reserved on one UTC day."""

    brain = models.ForeignKey(Brain, models.CASCADE, related_name="spend", db_index=False)
    day = models.DateField()
    tokens = models.PositiveIntegerField(default=0)

    class Meta:
        verbose_name_plural = "spend"
        constraints = [models.UniqueConstraint(fields=["brain", "day"], name="one_spend_a_day")]

    def __str__(self) -> str:
        return f"{self.tokens} tokens on {self.day}"
