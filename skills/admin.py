from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from brains.core.admin import BrainFilter, InBrainAdmin, ReadOnly, ReadOnlyInline
from brains.models import Role
from skills import operations
from skills.models import Installation, Revision, Skill


class RevisionInline(ReadOnlyInline):
    model = Revision
    fields = ["number", "description", "repository", "environment", "author", "created_at"]
    ordering = ["-number"]


class InstallationInline(ReadOnlyInline):
    model = Installation
    fields = ["device", "host", "revision", "state", "reported_at"]
    readonly_fields = ["reported_at"]


@admin.register(Skill)
class SkillAdmin(ReadOnly, InBrainAdmin):
    list_display = ["name", "brain", "kind", "status", "revision"]
    list_filter = ["status", "kind", ("brain", BrainFilter)]
    search_fields = ["name"]
    inlines = [RevisionInline, InstallationInline]
    actions = ["disable", "enable"]
    addressed_by = "name"
    least_role = Role.MANAGER

    @admin.action(description="Disable the selected skills")
    def disable(self, request: HttpRequest, skills: QuerySet[Skill]) -> None:
        self.invoke_on_each(request, operations.DISABLE, skills)

    @admin.action(description="Enable the selected skills")
    def enable(self, request: HttpRequest, skills: QuerySet[Skill]) -> None:
        self.invoke_on_each(request, operations.ENABLE, skills)
