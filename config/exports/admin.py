"""Admin's page for importing an export."""

from pathlib import Path
from tempfile import NamedTemporaryFile

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from brains.core.errors import DomainError, Forbidden
from brains.core.portal import signed_in
from config.exports.importing import ImportOptions, import_brain
from config.exports.records import summarise


class ImportForm(forms.Form):
    file = forms.FileField(
        label="Export", help_text="For a very large one, run `recollect manage import_brain`."
    )
    slug = forms.SlugField(
        label="Address", max_length=60, required=False, help_text="Empty for the exported one."
    )
    name = forms.CharField(max_length=100, required=False, help_text="Empty for the exported one.")
    manager = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"), required=False
    )
    authors = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="One a line, as in alice=asmith, to give what alice wrote to the account asmith.",
    )

    def clean_authors(self) -> dict[str, str]:
        lines = filter(str.strip, self.cleaned_data["authors"].splitlines())
        pairs = [[name.strip() for name in line.split("=")] for line in lines]
        if not all(len(pair) == 2 and all(pair) for pair in pairs):
            raise forms.ValidationError("Give two usernames on each line, as in alice=asmith.")
        return dict(pairs)


def import_page(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    if not user.is_superuser:
        raise Forbidden("Only a superuser may import, since an export vouches for its own authors.")
    form = ImportForm(request.POST or None, request.FILES or None, initial={"manager": user})
    notes: list[str] = []
    if form.is_valid():
        values, is_check = form.cleaned_data, "check" in request.POST
        chosen = {name: values[name] or None for name in ("slug", "name", "manager")}
        options = ImportOptions(**chosen, authors=values["authors"], dry_run=is_check, by=user)
        try:
            with NamedTemporaryFile(suffix=".zip") as copy:
                copy.writelines(values["file"].chunks())
                copy.flush()
                imported = import_brain(Path(copy.name), options)
        except DomainError as error:
            cause = error.message.replace("with --slug", "under Address")
            form.add_error(None, f"{cause} Nothing was imported.")
        else:
            notes = [summarise(imported.manifest), *imported.notes]
            if not is_check:
                messages.success(request, " ".join([f"Imported {imported.brain}.", *notes]))
                return redirect("admin:brains_brain_change", imported.brain.pk)
    context = admin.site.each_context(request)
    context |= {"title": "Import a Brain", "form": form, "notes": notes}
    return TemplateResponse(request, "admin/import.html", context)
