from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django import forms

from memory.wiki.schemas import TITLE_CHARACTERS, ListedPageOutput


class _TextForm(forms.Form):
    title = forms.CharField(max_length=TITLE_CHARACTERS)
    text = forms.CharField(
        required=False,
        strip=False,
        help_text="Markdown. Link to a page with [[Title]] or [[Title|label]].",
        widget=forms.Textarea({"class": "source", "rows": 20}),
    )


class MoveForm(forms.Form):
    parent = forms.CharField(label="Parent page", required=False, widget=forms.Select)

    def __init__(
        self, *args: Any, tree: Sequence[ListedPageOutput], moving: UUID | None = None, **more: Any
    ) -> None:
        super().__init__(*args, **more)
        choices, within = [("", "None: at the top level")], {moving}
        for page in tree:
            if page.id == moving or (page.parent and page.parent in within):
                within.add(page.id)
            else:
                choices.append((str(page.id), "\N{EM SPACE}" * page.depth + page.title))
        self.fields["parent"].widget.choices = choices


class NewPageForm(MoveForm, _TextForm):
    pass


class EditPageForm(_TextForm):
    note = forms.CharField(label="What changed", max_length=200, required=False)
    base_revision = forms.IntegerField(widget=forms.HiddenInput)
