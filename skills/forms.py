"""The portal's forms for writing and uploading skills."""

import json
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from recollect_client._shared import bundles
from recollect_client._shared.errors import RecollectError

_OUTLINE = "---\nname: release\ndescription: Use when cutting a release.\n---\n\n1. Run the tests."
_LARGEST_UPLOAD = 10 * 1024 * 1024


class ScopeForm(forms.Form):
    repository = forms.CharField(
        required=False, help_text="A git remote. Leave it empty for every repository."
    )
    environment = forms.CharField(required=False, help_text="A label such as staging.")

    def scope(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] or None for name in ScopeForm.base_fields}


class WriteForm(ScopeForm):
    path = forms.ChoiceField(
        label="Kind",
        choices=[
            (bundles.SKILL_FILE, "A skill (SKILL.md)"),
            (bundles.INSTRUCTIONS_FILE, "Shared instructions (AGENTS.md)"),
        ],
    )
    text = forms.CharField(
        strip=False,
        widget=forms.Textarea(
            {"rows": 18, "class": "source", "spellcheck": "false", "placeholder": _OUTLINE}
        ),
    )
    after = forms.IntegerField(initial=0, widget=forms.HiddenInput)
    field_order = ["path", "text"]

    def clean_text(self) -> str:
        return str(self.cleaned_data["text"]).replace("\r\n", "\n")


class EditForm(WriteForm):
    path = forms.CharField(widget=forms.HiddenInput)  # type: ignore[assignment]


class UploadForm(ScopeForm):
    """Takes a folder, a zip or files. A browser sends only names, so a script adds `paths`."""

    paths = forms.JSONField(required=False, widget=forms.HiddenInput)
    held = forms.JSONField(required=False, widget=forms.HiddenInput)
    text_only = forms.BooleanField(
        required=False,
        label="Leave out scripts and assets",
        help_text="A skill of text alone needs no approval, and reaches every device.",
    )

    def __init__(self, *args: Any, scripts: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._scripts = scripts
        if not scripts:
            del self.fields["text_only"]

    def clean(self) -> dict[str, Any]:
        uploads: list[UploadedFile[bytes]] = self.files.getlist("files")
        try:
            files = self._read(uploads)
        except RecollectError as error:
            raise forms.ValidationError(error.message) from None
        if files:
            self.cleaned_data["held"] = bundles.as_arguments(files)
        if not isinstance(self.cleaned_data.get("held"), dict):
            raise forms.ValidationError("Choose a folder, a zip or the skill's files.")
        return self.cleaned_data

    def arguments(self) -> dict[str, Any]:
        """Return the arguments of `skills.publish`. An empty field keeps the skill's scope."""
        held = self.cleaned_data["held"]
        files = {name: held.get(name) for name in bundles.as_arguments({})}
        scope = {name: value for name, value in self.scope().items() if value}
        return files | scope | {"text_only": self.cleaned_data.get("text_only", False)}

    def hold_files(self) -> None:
        """Carry the files to the next submission, since a file input cannot be filled in."""
        self.data = {**dict(self.data.items()), "held": json.dumps(self.cleaned_data["held"])}

    def _read(self, uploads: "list[UploadedFile[bytes]]") -> bundles.Files:
        if any((upload.size or 0) > _LARGEST_UPLOAD for upload in uploads):
            raise RecollectError("bundle", "A file is larger than 10 MiB. Leave it out.")
        if len(uploads) == 1 and str(uploads[0].name).lower().endswith((".zip", ".skill")):
            return bundles.read_zip(uploads[0].read(), scripts=self._scripts)
        paths = self.cleaned_data.get("paths")
        if not isinstance(paths, list) or len(paths) != len(uploads):
            paths = [upload.name for upload in uploads]
        pairs = zip(paths, uploads, strict=True)
        entries = (bundles.Entry(str(path), upload.read) for path, upload in pairs)
        return bundles.read_entries(entries, scripts=self._scripts)
