"""The portal's forms for tool groups."""

from django import forms

from brains.forms import EditForm, HolderForm
from tools.models import ToolRight


class GrantForm(HolderForm):
    right = forms.ChoiceField(choices=ToolRight.choices)


class GroupForm(EditForm):
    environment = forms.CharField(
        required=False, empty_value=None, help_text="Its tools run only there. Empty for any."
    )
    keeps_evidence = forms.BooleanField(
        label="Keep outcomes as evidence",
        required=False,
        help_text="Every member can then read and cite the arguments and results of its calls.",
    )
