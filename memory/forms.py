from django import forms

from memory.claims.schemas import CLAIM_CHARACTERS
from memory.models import Claim


class ClaimForm(forms.Form):
    text = forms.CharField(
        label="Statement",
        max_length=CLAIM_CHARACTERS,
        help_text="One statement that makes sense on its own.",
        widget=forms.Textarea({"rows": 4, "autofocus": True}),
    )
    kind = forms.ChoiceField(choices=Claim.Kind.choices, initial=Claim.Kind.NOTE)
    repository = forms.CharField(
        required=False, help_text="A git remote. Leave it empty for the whole Brain."
    )
    environment = forms.CharField(required=False, help_text="A label such as staging.")
