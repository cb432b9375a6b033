"""The wiki's forms. Each field is named after an argument of the operation it is sent to."""

from django import forms

from memory.wiki.schemas import TITLE_CHARACTERS


class MoveForm(forms.Form):
    parent = forms.CharField(required=False)


class _TextForm(forms.Form):
    title = forms.CharField(max_length=TITLE_CHARACTERS, widget=forms.TextInput({"dir": "auto"}))
    text = forms.CharField(
        required=False,
        strip=False,
        help_text="Markdown. Type [[ to link to a page. Paste or drop a file to attach it.",
        widget=forms.Textarea(
            {
                "class": "source",
                "rows": 20,
                "aria-autocomplete": "list",
                "aria-controls": "completions",
            }
        ),
    )


class NewPageForm(MoveForm, _TextForm):
    pass


class EditPageForm(_TextForm):
    note = forms.CharField(label="What changed", max_length=200, required=False)
    base_revision = forms.IntegerField(widget=forms.HiddenInput)
