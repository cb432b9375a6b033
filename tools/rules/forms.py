"""The portal's form for a rule."""

from functools import partial
from typing import Any

from django import forms

from brains.forms import LinesField
from tools.models import ArgumentRule

_lines_field = partial(LinesField, required=False, widget=forms.Textarea({"rows": 2}))


class RuleForm(forms.Form):
    connection = forms.ChoiceField()
    argument = forms.CharField(help_text="Such as project, or fields.project.key if it is nested.")
    kind = forms.ChoiceField(label="It", choices=ArgumentRule.Kind.choices)
    values = _lines_field(help_text="One on each line.")
    tools = _lines_field(label="Only for these tools", help_text="One on each line. Empty for all.")
    except_tools = _lines_field(
        label="Except for these tools",
        help_text="A tool that lacks the argument cannot be called, unless you except it.",
    )

    def __init__(self, data: Any, connections: list[str]) -> None:
        super().__init__(data)
        self.fields["connection"].choices = [(name, name) for name in connections]  # type: ignore[attr-defined]
