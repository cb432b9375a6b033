"""Connections and their calls."""

from typing import Any

from django.contrib import admin
from django.db.models import F, OuterRef, QuerySet
from django.http import HttpRequest

from brains.admin_base import (
    BrainFilter,
    InBrainAdmin,
    ReadOnly,
    ReadOnlyInline,
    annotation,
    badge,
    count_of,
)
from brains.models import Role
from brains.portal import signed_in
from tools.access import Rights
from tools.connections import operations
from tools.connections.credentials import describe_credential
from tools.models import (
    Call,
    Connection,
    Tool,
    ToolRight,
)


class HealthFilter(admin.SimpleListFilter):
    title = parameter_name = "health"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("failing", "Failing"), ("waiting", "Has tools to approve")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() == "failing":
            return queryset.exclude(problem="")
        return queryset.filter(waiting_count__gt=0) if self.value() == "waiting" else queryset


class ToolInline(ReadOnlyInline):
    model = Tool
    fields = ["name", "status", "approval"]
    readonly_fields = ["status"]


def _manages(request: HttpRequest, connection: Connection | None) -> bool:
    """As in the portal, a role in the Brain shows only that a connection exists."""
    return connection is not None and Rights(signed_in(request), connection.brain).has(
        ToolRight.MANAGE, connection.group_id
    )


@admin.register(Connection)
class ConnectionAdmin(ReadOnly, InBrainAdmin):
    list_display = [
        "name",
        "brain",
        "group",
        "runs_on",
        "health",
        "approved",
        "waiting",
        "checked_at",
    ]
    list_filter = [HealthFilter, "allows_private", ("brain", BrainFilter)]
    search_fields = ["name", "group__name", "runs_on"]
    actions = ["refresh", "withhold"]
    addressed_by = "name"

    approved = annotation("approved_count", "Approved tools")
    waiting = annotation("waiting_count", "To approve")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Connection]:
        listed = Tool.objects.filter(connection=OuterRef("pk")).exclude(digest="")
        rows: QuerySet[Connection] = super().get_queryset(request)
        return rows.annotate(
            approved_count=count_of(listed.filter(approved_digest=F("digest"))),
            waiting_count=count_of(listed.exclude(approved_digest=F("digest"))),
        )

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        managed = ["url", "command", "credential", "allows_private", "problem"]
        limits = ["timeout_seconds", "calls_per_minute"]
        return [*self.list_display, *(managed + limits if _manages(request, obj) else [])]

    def get_inlines(self, request: HttpRequest, obj: Any = None) -> Any:
        return [ToolInline] if _manages(request, obj) else []

    @admin.display(description="Last check")
    def health(self, connection: Connection) -> str:
        if connection.problem:
            return badge("Failing", "bad")
        return badge("Working", "good") if connection.checked_at else badge("Not checked")

    def credential(self, connection: Connection) -> str | None:
        return describe_credential(connection)

    @admin.action(description="Check the selected connections now")
    def refresh(self, request: HttpRequest, connections: QuerySet[Connection]) -> None:
        self.invoke_on_each(request, operations.REFRESH, connections)

    @admin.action(description="Withhold all tools of the selected connections")
    def withhold(self, request: HttpRequest, connections: QuerySet[Connection]) -> None:
        self.invoke_on_each(request, operations.WITHHOLD, connections)


@admin.register(Call)
class CallAdmin(ReadOnly, InBrainAdmin):
    list_display = ["created_at", "user", "brain", "connection_name", "tool", "state"]
    heading = "Tool calls"
    least_role = Role.MANAGER
    list_filter = ["state", "created_at", ("brain", BrainFilter)]
    search_fields = ["user__username", "connection_name", "tool"]
    ordering = ["-created_at"]
    # Not its arguments or result, which are its caller's.
    fields = [
        "created_at",
        "user",
        "brain",
        "connection_name",
        "tool",
        "state",
        "environment",
        "approved_by",
        "runner",
        "started_at",
        "finished_at",
    ]
