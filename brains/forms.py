import json
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.utils.html import format_html
from django.utils.safestring import SafeString

from brains.models import Role, Token


class LinesField(forms.CharField):
    """A list, one item a line."""

    widget = forms.Textarea({"rows": 3})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def has_changed(self, initial: Any, data: Any) -> bool:
        return list(initial or []) != self.clean(data)

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class SecretInput(forms.PasswordInput):
    """Never shows a secret, and asks for it again when its form comes back with an error.

    Otherwise the corrected form would be saved without the secret, and nobody would notice.
    """

    def __init__(self) -> None:
        super().__init__({"autocomplete": "new-password"})

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        field = super().render(name, value, attrs, renderer)
        if not value:
            return field
        reminder = "What you entered here was not saved. Enter it again."
        return format_html('{}<small class="reminder" role="alert">{}</small>', field, reminder)


class EditForm(forms.Form):
    """Saves only the fields that its user changed, so a stale page undoes nobody's edit."""

    shown = forms.JSONField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.initial["shown"] = {
            name: self.initial[name] for name in self.fields if name in self.initial
        }

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        shown = values.pop("shown", None)
        if not isinstance(shown, dict):
            return values
        for name in values.keys() & self.initial.keys() & shown.keys():
            with suppress(forms.ValidationError):
                then, now = (self._clean_value(name, each[name]) for each in (shown, self.initial))
                if _is_same(then, values[name]):
                    values[name] = now
                elif not (_is_same(then, now) or _is_same(now, values[name])):
                    self._report_conflict(name, shown)
        return values

    def _report_conflict(self, name: str, shown: dict[str, Any]) -> None:
        """Report that someone else changed the same field. Saving again then overwrites it."""
        now = shown[name] = self.initial[name]
        self.data = self.data.copy()  # type: ignore[attr-defined]
        self.data["shown"] = json.dumps(shown)
        self.add_error(
            None,
            f"Nothing was saved. Since you opened this page, “{self[name].label}” was changed to "
            f"“{', '.join(now) if isinstance(now, list) else now}”. Save again to replace that.",
        )

    def _clean_value(self, name: str, value: object) -> Any:
        """Clean a stored value as if it had been submitted, so that the two can be compared."""
        return self.fields[name].clean(self.fields[name].prepare_value(value))


def _is_same(one: Any, other: Any) -> bool:
    return bool(sorted(one) == sorted(other) if isinstance(one, list) else one == other)


class EditBrainForm(EditForm):
    name = forms.CharField(max_length=100)
    description = forms.CharField(max_length=300, required=False)
    slug = forms.SlugField(
        label="Address",
        max_length=60,
        help_text="Links and connected devices with an earlier address go on working.",
    )


class BrainForm(forms.Form):
    name = forms.CharField(
        max_length=100,
        help_text="A team or a project. Its address is made from the name.",
        widget=forms.TextInput({"autofocus": True}),
    )
    description = forms.CharField(max_length=300, required=False)


class HolderForm(forms.Form):
    """Picks a user or a team, and cleans to the `user` or `team` argument of a grant."""

    field_for = {"user": "name", "team": "name"}

    holder = forms.ChoiceField(label="Give a", choices=[("user", "User"), ("team", "Team")])
    name = forms.CharField(max_length=150)

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return {}
        values = self.cleaned_data
        holder, name = values.pop("holder"), values.pop("name")
        return {holder: name, **values}


class MemberForm(HolderForm):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.WRITER)


class InvitationForm(forms.Form):
    label = forms.CharField(label="For", max_length=200, required=False)
    role = forms.ChoiceField(label="Joins as", choices=Role.choices, initial=Role.WRITER)
    days = forms.TypedChoiceField(
        label="Expires in",
        choices=[(1, "1 day"), (7, "7 days"), (30, "30 days")],
        coerce=int,
        initial=7,
    )


class SignUpForm(UserCreationForm[User]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].help_text = "Letters, digits and @ . + - _"
        self.fields["password1"].help_text = "At least 8 characters, and not a common one."
        self.fields["password2"].label = "Password again"
        self.fields["password2"].help_text = ""


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Where it will be used, such as “CI”.")
    kind = forms.ChoiceField(
        choices=[(kind, kind.label) for kind in (Token.Kind.AGENT, Token.Kind.PERSONAL)],
        help_text="An agent token cannot review, erase or grant. A personal token acts as you.",
    )
    read_only = forms.BooleanField(required=False)
    reaches_personal_brain = forms.BooleanField(label="May use my personal Brain", required=False)


class MergeForm(forms.Form):
    repository = forms.ChoiceField(label="Merge")
    into = forms.ChoiceField(help_text="This one stays, and gains the other's claims and names.")

    def __init__(self, data: Any, keys: list[str]) -> None:
        super().__init__(data)
        for field in self.fields.values():
            field.choices = [("", "Choose…"), *zip(keys, keys, strict=True)]  # type: ignore[attr-defined]
