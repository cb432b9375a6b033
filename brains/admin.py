from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Permission
from django.db.models import QuerySet
from django.http import HttpRequest

from brains import operations
from brains.access import actor_for_user, audit_events_visible_to, visible_brains
from brains.admin_base import Audited, BrainFilter, InBrainAdmin, ReadOnly, ReadOnlyInline
from brains.models import (
    PERSONAL_SLUG,
    AuditEvent,
    Brain,
    Device,
    GroupRole,
    Repository,
    RepositoryAlias,
    Role,
    Task,
    TaskScope,
    Token,
    Tombstone,
    UserRole,
)
from brains.portal import signed_in
from brains.services.members import record_role_change, set_role
from recollect_client.remotes import normalise_remote


class RoleField(forms.ModelChoiceField[Permission]):
    def label_from_instance(self, obj: Permission) -> str:
        return Role.from_codename(obj.codename).label


class RoleForm(forms.ModelForm[Any]):
    permission = RoleField(
        Permission.objects.filter(codename__in=[role.codename for role in Role]), label="Role"
    )


class UserRoleInline(admin.TabularInline[UserRole, Brain]):
    model = UserRole
    form = RoleForm
    fields = ["user", "permission"]
    autocomplete_fields = ["user"]
    extra = 0


class GroupRoleInline(admin.TabularInline[GroupRole, Brain]):
    model = GroupRole
    form = RoleForm
    fields = ["group", "permission"]
    autocomplete_fields = ["group"]
    extra = 0


class BrainForm(forms.ModelForm[Brain]):
    def clean_slug(self) -> str:
        slug: str = self.cleaned_data["slug"]
        if slug == PERSONAL_SLUG or Brain.objects.filter(slug=slug).exists():
            raise forms.ValidationError("A Brain already has this address.")
        return slug


@admin.register(Brain)
class BrainAdmin(Audited):
    form = BrainForm
    fields = ["name", "slug", "description", "share_sessions"]
    list_display = ["name", "slug", "share_sessions", "created_at"]
    search_fields = ["name", "slug"]
    inlines = [UserRoleInline, GroupRoleInline]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Brain]:
        return visible_brains(signed_in(request), Role.MANAGER).filter(owner=None)

    def get_readonly_fields(self, request: HttpRequest, obj: Brain | None = None) -> list[str]:
        # Connected devices and shared links hold the slug.
        return ["slug"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Brain | None = None) -> bool:
        # The confirmation page would list private sessions by their titles.
        return False

    def save_model(self, request: HttpRequest, obj: Brain, form: Any, change: bool) -> None:
        obj.save()
        if not change:
            set_role(obj, signed_in(request), Role.MANAGER)

    def save_formset(self, request: HttpRequest, form: Any, formset: Any, change: bool) -> None:
        """Apply the edited rows as the portal would: one role for each holder, and audited."""
        actor = actor_for_user(signed_in(request), PERSONAL_SLUG)
        field = "user" if formset.model is UserRole else "group"
        granted = formset.save(commit=False)
        edited = [row.pk for row in (*granted, *formset.deleted_objects) if row.pk]
        changes: dict[Any, Role | None] = {
            getattr(row, field): None for row in formset.model.objects.filter(pk__in=edited)
        }
        changes |= {
            getattr(row, field): Role.from_codename(row.permission.codename) for row in granted
        }
        for holder, role in changes.items():
            set_role(form.instance, holder, role)
            record_role_change(actor, form.instance, holder, role)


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


@admin.register(Device)
class DeviceAdmin(ReadOnly, admin.ModelAdmin[Device]):
    list_display = ["name", "user", "created_at"]
    search_fields = ["name", "user__username"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Device]:
        tokens = Token.objects.filter(brain__in=visible_brains(signed_in(request)))
        return Device.objects.filter(pk__in=tokens.values("device")).order_by("-created_at")


@admin.register(Token)
class TokenAdmin(ReadOnly, InBrainAdmin):
    list_display = ["__str__", "user", "device", "brain", "last_used_at", "revoked_at"]
    list_filter = ["kind", ("brain", BrainFilter)]
    search_fields = ["user__username", "device__name"]
    exclude = ["parent"]
    actions = ["revoke"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        return super().get_queryset(request).filter(parent=None)

    @admin.action(description="Revoke the selected tokens")
    def revoke(self, request: HttpRequest, tokens: QuerySet[Token]) -> None:
        self.invoke_on_each(request, operations.REVOKE_TOKEN, tokens)


class ScopeInline(ReadOnlyInline):
    model = TaskScope
    fields = ["number", "repositories", "environment"]


@admin.register(Task)
class TaskAdmin(ReadOnly, InBrainAdmin):
    list_display = ["__str__", "user", "brain", "created_at", "closed_at"]
    list_filter = [("brain", BrainFilter)]
    search_fields = ["user__username"]
    # An agent writes the title from its session, which is private.
    exclude = ["title"]
    inlines = [ScopeInline]


@admin.register(AuditEvent)
class AuditEventAdmin(ReadOnly, admin.ModelAdmin[AuditEvent]):
    list_display = ["at", "user", "action", "target", "brain", "surface"]
    list_filter = ["action", "surface", ("brain", BrainFilter)]
    list_select_related = ["user", "brain"]
    search_fields = ["target", "user__username"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditEvent]:
        return audit_events_visible_to(signed_in(request))


@admin.register(Tombstone)
class TombstoneAdmin(ReadOnly, InBrainAdmin):
    list_display = ["__str__", "brain", "user", "counts", "created_at"]
    list_filter = ["kind", ("brain", BrainFilter)]
