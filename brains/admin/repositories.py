from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import F, QuerySet
from django.http import HttpRequest

from brains.admin_base import (
    Audited,
    BrainFilter,
    InBrainAdmin,
)
from brains.models import (
    Repository,
    RepositoryAlias,
)
from recollect_client._remotes import normalise_remote


class AliasForm(forms.ModelForm[RepositoryAlias]):
    def clean_key(self) -> str:
        key = normalise_remote(self.cleaned_data["key"])
        if not key:
            raise forms.ValidationError("Give a git remote, such as git.example/acme/shop.")
        self.instance.brain = self.instance.repository.brain
        others = RepositoryAlias.objects.exclude(pk=self.instance.pk)
        if others.filter(brain=self.instance.brain, key=key).exists():
            raise forms.ValidationError("This remote already names a repository of the Brain.")
        return key


class AliasFormSet(forms.BaseInlineFormSet[RepositoryAlias, Repository, Any]):
    def clean(self) -> None:
        super().clean()
        kept = [form.cleaned_data for form in self.forms if not form.cleaned_data.get("DELETE")]
        keys = [values["key"] for values in kept if "key" in values]
        if len(keys) != len(set(keys)):
            raise forms.ValidationError("Two of these are the same remote. Keep one.")


class AliasInline(admin.TabularInline[RepositoryAlias, Repository]):
    model = RepositoryAlias
    form = AliasForm
    formset = AliasFormSet
    extra = 0

    def get_queryset(self, request: HttpRequest) -> QuerySet[RepositoryAlias]:
        """Without the alias of its own key, a repository would be added again, and empty."""
        return super().get_queryset(request).exclude(key=F("repository__key"))


@admin.register(Repository)
class RepositoryAdmin(Audited, InBrainAdmin):
    list_display = ["key", "brain", "created_at"]
    list_filter = [("brain", BrainFilter)]
    readonly_fields = ["key", "brain"]
    search_fields = ["key"]
    inlines = [AliasInline]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
