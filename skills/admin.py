from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from brains.core.admin import (
    Audited,
    BrainFilter,
    InBrainAdmin,
    ReadOnly,
    ReadOnlyInline,
    SuperusersOnly,
)
from brains.models import Role
from skills import operations
from skills.models import Installation, OptIn, Review, Revision, ScriptGrant, Skill


class RevisionInline(ReadOnlyInline):
    model = Revision
    fields = [
        "number",
        "description",
        "has_scripts",
        "repository",
        "environment",
        "author",
        "created_at",
    ]
    ordering = ["-number"]


class ReviewInline(ReadOnlyInline):
    model = Review
    fields = ["revision", "verdict", "reviewer", "decided_at"]
    readonly_fields = ["decided_at"]
    ordering = ["-revision"]


class InstallationInline(ReadOnlyInline):
    model = Installation
    fields = ["device", "host", "folder", "revision", "state", "reported_at"]
    readonly_fields = ["reported_at"]


@admin.register(Skill)
class SkillAdmin(ReadOnly, InBrainAdmin):
    list_display = ["name", "brain", "kind", "status", "revision", "live"]
    list_filter = ["status", "kind", ("brain", BrainFilter)]
    search_fields = ["name"]
    inlines = [RevisionInline, ReviewInline, InstallationInline]
    actions = ["disable", "enable"]
    addressed_by = "name"
    least_role = Role.MANAGER

    @admin.action(description="Disable the selected skills")
    def disable(self, request: HttpRequest, skills: QuerySet[Skill]) -> None:
        self.invoke_on_each(request, operations.DISABLE, skills)

    @admin.action(description="Enable the selected skills")
    def enable(self, request: HttpRequest, skills: QuerySet[Skill]) -> None:
        self.invoke_on_each(request, operations.ENABLE, skills)


@admin.register(ScriptGrant)
class ScriptGrantAdmin(SuperusersOnly, Audited):
    fields = ["brain"]
    list_display = ["brain", "created_at"]
    ordering = ["brain__name"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Refuse edits. Moving a grant would revoke it with no record for a restore to repeat."""
        return False

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_foreignkey(db_field, request, **kwargs)
        field.label_from_instance = lambda brain: brain.name_and_address
        return field


@admin.register(OptIn)
class OptInAdmin(ReadOnly, InBrainAdmin):
    list_display = ["device", "device__user", "brain", "created_at"]
    list_filter = [("brain", BrainFilter)]
    list_select_related = ["device__user", "brain"]
    ordering = ["-created_at"]
    least_role = Role.MANAGER
