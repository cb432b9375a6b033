"""The portal's forms for tool groups."""

from typing import Any

from django import forms

from brains.forms import EditForm, HolderForm
from tools.models import ToolRight


class GrantForm(HolderForm):
    right = forms.ChoiceField(choices=ToolRight.choices)
    expires_at = forms.DateTimeField(
        label="Until (UTC, for Use)",
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
    )

    def clean(self) -> dict[str, Any]:
        """Leave out an empty expiry, which revoking does not take."""
        return {name: value for name, value in super().clean().items() if value is not None}


class GroupForm(EditForm):
    environment = forms.CharField(
        required=False, empty_value=None, help_text="Its tools run only there. Empty for any."
    )
    keeps_evidence = forms.BooleanField(
        label="Keep outcomes as evidence",
        required=False,
        help_text="Every member can then read and cite the arguments and results of its calls.",
    )
