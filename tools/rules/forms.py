"""The portal's form for a rule."""

from typing import Any

from django import forms

from tools.models import ArgumentRule


class LinesField(forms.CharField):
    """Cleans to a list of the lines that are not empty."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 2}), **options)

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class RuleForm(forms.Form):
    connection = forms.ChoiceField()
    argument = forms.CharField(help_text="Such as project, or fields.project.key if it is nested.")
    kind = forms.ChoiceField(label="It", choices=ArgumentRule.Kind.choices)
    values = LinesField(help_text="One on each line.")
    tools = LinesField(label="Only for these tools", help_text="One on each line. Empty for all.")
    except_tools = LinesField(
        label="Except for these tools",
        help_text="A tool that lacks the argument cannot be called, unless you except it.",
    )

    def __init__(self, data: Any, connections: list[str]) -> None:
        super().__init__(data)
        self.fields["connection"].choices = [(name, name) for name in connections]  # type: ignore[attr-defined]
