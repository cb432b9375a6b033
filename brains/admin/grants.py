"""Inlines for object permissions. Their rows are never saved: operations apply the changes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import Group, Permission, User
from django.db.models import QuerySet
from django.http import HttpRequest

from brains.models import Brain
from brains.services.members import unmanaged_brains


class Grant(NamedTuple):
    holder: User | Group
    codename: str

    @property
    def naming(self) -> dict[str, str]:
        """Return the `user` or `team` argument that names the holder in an operation."""
        holder = self.holder
        return {"user": holder.username} if isinstance(holder, User) else {"team": holder.name}


class _PermissionField(forms.ModelChoiceField[Permission]):
    def label_from_instance(self, obj: Permission) -> str:
        return obj.codename.partition("_")[2].capitalize()


class GrantInline(admin.TabularInline[Any, Any]):
    extra = 0
    permission_label = ""

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        relations = ["content_object", "permission", *self.autocomplete_fields]
        return super().get_queryset(request).select_related(*relations).order_by("pk")

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name != "permission":
            return super().formfield_for_foreignkey(db_field, request, **options)
        parent = self.parent_model._meta
        choices = Permission.objects.filter(
            content_type__app_label=parent.app_label,
            codename__in=[codename for codename, _ in parent.permissions],
        )
        return _PermissionField(choices.order_by("pk"), label=self.permission_label)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Allow whoever may edit the parent. The operation then checks their rights."""
        return self.admin_site.get_model_admin(self.parent_model).has_change_permission(request)

    has_add_permission = has_delete_permission = has_change_permission


def edited_grants(formsets: Iterable[Any]) -> tuple[list[Grant], list[Grant]]:
    """Return the grants that the forms add, and those that they remove. An edit does both."""
    added, removed = [], []
    for formset in formsets:
        rows = formset.save(commit=False)
        edited = [row.pk for row in (*rows, *formset.deleted_objects) if row.pk]
        added += [_grant_of(row) for row in rows]
        removed += [_grant_of(row) for row in formset.model.objects.filter(pk__in=edited)]
    return added, [grant for grant in removed if grant not in added]


def warn_of_unmanaged(request: HttpRequest, brains: QuerySet[Brain]) -> None:
    for brain in unmanaged_brains().filter(pk__in=brains):
        messages.warning(request, f"{brain} has no manager. Appoint one.")


def _grant_of(row: Any) -> Grant:
    return Grant(getattr(row, "user", None) or row.group, row.permission.codename)
