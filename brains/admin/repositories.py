from typing import Any

from django import forms
from django.contrib import admin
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
from recollect_client.remotes import normalise_remote


class AliasForm(forms.ModelForm[RepositoryAlias]):
    def clean_key(self) -> str:
        key = normalise_remote(self.cleaned_data["key"])
        self.instance.brain = self.instance.repository.brain
        others = RepositoryAlias.objects.exclude(pk=self.instance.pk)
        if others.filter(brain=self.instance.brain, key=key).exists():
            raise forms.ValidationError("This remote already names a repository of the Brain.")
        return key


class AliasInline(admin.TabularInline[RepositoryAlias, Repository]):
    model = RepositoryAlias
    form = AliasForm
    extra = 0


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
