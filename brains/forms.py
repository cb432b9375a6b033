from typing import Any

from django import forms

from brains.models import Role, Token


class BrainForm(forms.Form):
    name = forms.CharField(
        max_length=100,
        help_text="A team or a project. Its address is made from the name.",
        widget=forms.TextInput({"autofocus": True}),
    )
    description = forms.CharField(max_length=300, required=False)


class MemberForm(forms.Form):
    holder = forms.ChoiceField(label="Add a", choices=[("user", "User"), ("team", "Group")])
    name = forms.CharField(max_length=150)
    role = forms.ChoiceField(choices=Role.choices, initial=Role.WRITER)

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        return {} if self.errors else {values["holder"]: values["name"], "role": values["role"]}


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Where it will be used, such as “CI”.")
    kind = forms.ChoiceField(
        choices=[(kind, kind.label) for kind in (Token.Kind.AGENT, Token.Kind.PERSONAL)],
        help_text="An agent token cannot review, erase or grant. A personal token acts as you.",
    )
    read_only = forms.BooleanField(required=False)
    reaches_personal_brain = forms.BooleanField(label="May use my personal Brain", required=False)
