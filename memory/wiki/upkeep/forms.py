"""The form for a page's owner and review. Its fields are named after `page.assign`'s arguments."""

from collections.abc import Sequence
from typing import Any

from django import forms

from memory.wiki.upkeep.schemas import LONGEST_INTERVAL


class AssignForm(forms.Form):
    owner = forms.CharField(
        required=False, empty_value=None, help_text="The owner is told when it needs attention."
    )
    review_on = forms.DateField(
        label="Next review", required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d")
    )
    review_every = forms.IntegerField(
        label="Days between reviews",
        required=False,
        min_value=1,
        max_value=LONGEST_INTERVAL,
        help_text="Each review sets the next one this far ahead. Leave it empty to review once.",
    )

    def __init__(self, data: Any, owners: Sequence[str], initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        names = dict.fromkeys(filter(None, [*owners, initial["owner"]]))
        choices = [("", "Nobody"), *((name, name) for name in names)]
        self.fields["owner"].widget = forms.Select(choices=choices)
