"""Read-only admin pages for tasks, the audit log, erasures and tokens."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from brains import operations
from brains.access import audit_events_visible_to
from brains.activity import Summaries
from brains.core import admin as base
from brains.core.portal import signed_in
from brains.models import AuditEvent, Role, Task, TaskScope, Token, Tombstone


class ScopeInline(base.ReadOnlyInline):
    model = TaskScope
    fields = ["number", "repositories", "environment"]


@admin.register(Task)
class TaskAdmin(base.ReadOnly, base.InBrainAdmin):
    list_display = ["__str__", "user", "brain", "created_at", "closed_at"]
    list_filter = [("brain", base.BrainFilter)]
    search_fields = ["user__username"]
    least_role = Role.MANAGER
    ordering = ["-created_at"]
    # An agent writes the title from its session, which is private.
    exclude = ["title", "session_key"]
    inlines = [ScopeInline]


class FlagFilter(base.ConditionFilter):
    title = parameter_name = "flag"
    conditions = {
        "self": ("Granted to oneself", Q(details__self_granted=True)),
        "refused": ("Refused", Q(action__endswith=".refused")),
    }


class DateFilter(admin.DateFieldListFilter):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = "date"


@admin.register(AuditEvent)
class AuditEventAdmin(base.ReadOnly, base.ConsoleAdmin):
    heading = "Audit log"
    list_display = ["at", "user", "action", "brain", "subject", "summary"]
    list_filter = [FlagFilter, ("at", DateFilter), "surface", ("brain", base.BrainFilter), "action"]
    search_fields = ["action", "target", "user__username"]
    readonly_fields = ["at"]
    # The log only grows, so it is not counted a second time.
    show_full_result_count = False

    @admin.display(description="Target", ordering="target")
    def subject(self, event: AuditEvent) -> str:
        kind, _, key = event.target.partition(":")
        return f"{kind}:{key[:8]}"

    @admin.display(description="Details")
    def summary(self, event: AuditEvent) -> str:
        flag = base.badge("To oneself", "warn") if event.details.get("self_granted") else ""
        summaries = getattr(event, "summaries", None) or Summaries()
        return format_html("{} {}", flag, summaries.of(event))

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        """Share one `Summaries` between the rows, so that names are loaded once."""
        listing, summaries = super().get_changelist_instance(request), Summaries()
        for event in listing.result_list:
            event.summaries = summaries
        return listing

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditEvent]:
        return audit_events_visible_to(signed_in(request))


@admin.register(Tombstone)
class TombstoneAdmin(base.ReadOnly, base.InBrainAdmin):
    heading = "Erasures"
    search_fields = ["user__username"]
    list_display = ["__str__", "brain", "user", "counts", "created_at"]
    list_filter = ["kind", ("brain", base.BrainFilter)]


class TokenInline(base.ReadOnlyInline):
    model = Token
    brain_path = "brain"
    fields = ["kind", "device", "brain", "read_only", "last_used_at", "revoked_at"]
    ordering = ["-created_at"]
    show_change_link = True

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        return super().get_queryset(request).filter(parent=None)


@admin.register(Token)
class TokenAdmin(base.ReadOnly, base.InBrainAdmin):
    least_role = Role.MANAGER
    list_display = ["__str__", "state", "user", "device", "brain", "read_only", "last_used_at"]
    list_filter = [
        "kind",
        ("revoked_at", admin.EmptyFieldListFilter),
        "last_used_at",
        ("brain", base.BrainFilter),
    ]
    search_fields = ["user__username", "device__name", "^id"]
    ordering = ["-created_at"]
    exclude = ["parent"]
    readonly_fields = ["created_at"]
    actions = ["revoke"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        return super().get_queryset(request).filter(parent=None)

    @admin.display(ordering="revoked_at")
    def state(self, token: Token) -> str:
        return base.badge("Revoked") if token.revoked_at else base.badge("Live", "good")

    @admin.action(description="Revoke the selected tokens")
    def revoke(self, request: HttpRequest, tokens: QuerySet[Token]) -> None:
        self.invoke_on_each(request, operations.REVOKE_TOKEN, tokens)
