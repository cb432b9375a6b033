"""The portal's forms. Each field is named after an argument of the operation it is sent to."""

from collections.abc import Sequence
from typing import Any, get_args

from django import forms

from brains.forms import EditForm, LinesField
from memory.claims.schemas import CLAIM_CHARACTERS
from memory.erasure.schemas import LONGEST_TEXT
from memory.models import Claim
from memory.models.policies import LEAST_DAILY_TOKENS, Sendable
from memory.policies import schemas as policies
from memory.recall.schemas import QUESTION_CHARACTERS

# Django copies a field for each form, so several forms can declare the same one.
_REPOSITORY = forms.CharField(
    required=False, help_text="A git remote. Leave it empty for the whole Brain."
)
_ENVIRONMENT = forms.CharField(required=False, help_text="A label such as staging.")
_APPLIES_WHEN = forms.CharField(
    required=False, max_length=200, help_text="The task or symptom for which it matters."
)


def set_choices(field: Any, names: Sequence[str], *, blank: str = "") -> None:
    """Set a field's choices. `blank` labels an empty choice that comes first."""
    field.choices = ([("", blank)] if blank else []) + [(name, name) for name in names]


class UploadForm(forms.Form):
    replace = forms.BooleanField(
        label="Replace files of the same name",
        required=False,
        help_text="Each becomes the next version of its namesake. Otherwise both stay.",
    )
    repository = _REPOSITORY
    environment = _ENVIRONMENT
    encoding = forms.CharField(
        required=False, help_text="Of text files, such as cp1250. Leave it empty to detect it."
    )


class ClaimForm(forms.Form):
    text = forms.CharField(
        label="Statement",
        max_length=CLAIM_CHARACTERS,
        help_text="One statement that makes sense on its own.",
        widget=forms.Textarea({"rows": 4, "autofocus": True}),
    )
    applies_when = _APPLIES_WHEN
    kind = forms.ChoiceField(choices=Claim.Kind.choices, initial=Claim.Kind.NOTE)
    standing = forms.BooleanField(
        label="A standing rule", required=False, help_text="Every session in its scope gets it."
    )
    repository = _REPOSITORY
    folder = forms.CharField(
        required=False, help_text="If it holds only in one folder of that repository, such as web."
    )
    environment = _ENVIRONMENT
    predicate = forms.ChoiceField(
        required=False, help_text="With one, a later value replaces this claim by itself."
    )
    subject = forms.CharField(required=False, help_text="What a typed claim is about.")
    value = forms.CharField(required=False)

    def __init__(self, data: Any, predicates: list[str]) -> None:
        super().__init__(data)
        set_choices(self.fields["predicate"], predicates, blank="None")

    def clean(self) -> None:
        if self.cleaned_data.get("predicate") and not self.cleaned_data.get("value"):
            self.add_error("value", "A typed claim needs a value.")


class CorrectionForm(forms.Form):
    revision = forms.IntegerField(widget=forms.HiddenInput)
    text = forms.CharField(
        label="Statement",
        max_length=CLAIM_CHARACTERS,
        widget=forms.Textarea({"rows": 6, "autofocus": True}),
    )
    applies_when = _APPLIES_WHEN
    kind = forms.ChoiceField(choices=Claim.Kind.choices)
    value = forms.CharField(required=False, max_length=500, help_text="Only for a typed claim.")
    reason = forms.CharField(required=False, max_length=1000)


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=1000, widget=forms.TextInput({"autofocus": True}))


class EraseTextForm(forms.Form):
    text = forms.CharField(
        label="Text to erase",
        min_length=4,
        max_length=LONGEST_TEXT,
        help_text="Such as a leaked key. It is matched in any case, and across line breaks.",
        widget=forms.Textarea({"rows": 3, "autocomplete": "off", "autofocus": True}),
    )


class CapturePolicyForm(EditForm):
    excluded_kinds = forms.MultipleChoiceField(
        label="Events to leave out",
        choices=[(kind, kind.capitalize()) for kind in get_args(policies.EventKind)],
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    excluded_tools = LinesField(
        label="Tools to leave out", required=False, help_text="One a line, such as mcp__hr__*."
    )
    excluded_paths = LinesField(
        label="Paths to leave out",
        required=False,
        help_text="One a line, such as customers/ or *.csv.",
    )
    max_characters = forms.IntegerField(
        label="Characters kept of an event", min_value=200, max_value=16_000
    )
    retention_days = forms.IntegerField(
        label="Days to keep raw sessions",
        min_value=1,
        help_text="Excerpts that claims cite outlive them.",
    )
    share_sessions = forms.BooleanField(
        label="Let every member read new raw sessions",
        required=False,
        help_text="Each user is told as a session starts. Earlier sessions stay private, and "
        "turning this off closes those that it opened.",
    )


class LearningPolicyForm(EditForm):
    checkpoints = forms.BooleanField(
        label="Ask agents to save what lasts",
        required=False,
        help_text="A checkpoint adds a short turn to a member's session, about 1.5 times in each.",
    )
    review_findings = forms.BooleanField(
        label="Review agents' findings before they are shared",
        required=False,
        help_text="A finding rests on an agent's own words, not on a person's or on a result.",
    )


def _budget_field(label: str, least: int) -> forms.IntegerField:
    return forms.IntegerField(
        label=label,
        min_value=least,
        max_value=policies.MOST_BYTES,
        help_text=f"From {least:,} to {policies.MOST_BYTES:,} bytes.",
    )


class BudgetsForm(EditForm):
    briefing_bytes = _budget_field(
        "At the start of a session or subagent", policies.LEAST_BRIEFING_BYTES
    )
    prompt_bytes = _budget_field("With a prompt", policies.LEAST_BYTES)
    action_bytes = _budget_field("With a file or a command", policies.LEAST_BYTES)


class ModelPolicyForm(EditForm):
    enabled = forms.BooleanField(label="Learn with a model", required=False)
    provider = forms.ChoiceField(required=False)
    model = forms.CharField(required=False, max_length=200)
    may_send = forms.MultipleChoiceField(
        label="What may be sent to it",
        choices=Sendable.choices,
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    daily_tokens = forms.IntegerField(label="Tokens a day", min_value=LEAST_DAILY_TOKENS)

    def __init__(self, data: Any, current: policies.ModelPolicyOutput) -> None:
        super().__init__(data, initial=current.model_dump())
        set_choices(self.fields["provider"], current.providers)


class RecallPolicyForm(EditForm):
    threshold = forms.FloatField(
        required=False, min_value=0, max_value=1, help_text="From 0 to 1. Empty for the default."
    )


class PredicateForm(forms.Form):
    name = forms.RegexField(
        r"^[a-z][a-z0-9_]*$",
        max_length=60,
        error_messages={"invalid": "Use lower-case letters and underscores, as in on_call_rota."},
    )
    description = forms.CharField(required=False, max_length=200)
    multi_valued = forms.BooleanField(label="May have several values at once", required=False)


class AskForm(forms.Form):
    question = forms.CharField(
        max_length=QUESTION_CHARACTERS,
        widget=forms.TextInput(
            {
                "aria-label": "Question",
                "placeholder": "How do we…?",
                "autocomplete": "off",
                "autofocus": True,
            }
        ),
    )
    repository = forms.ChoiceField(
        required=False, widget=forms.Select({"aria-label": "Repository"})
    )

    def __init__(self, data: Any, repositories: Sequence[str]) -> None:
        super().__init__(data)
        set_choices(self.fields["repository"], repositories, blank="All repositories")


class ExplainForm(forms.Form):
    query = forms.CharField(label="Prompt", widget=forms.Textarea({"rows": 2}))
    repository = forms.ChoiceField(required=False)
    environment = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "Any"}))
    threshold = forms.FloatField(
        required=False,
        min_value=0,
        max_value=1,
        widget=forms.NumberInput({"placeholder": "The Brain's"}),
    )

    def __init__(self, data: Any, repositories: Sequence[str]) -> None:
        super().__init__(data)
        set_choices(self.fields["repository"], repositories, blank="All")
