from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from brains import operations
from brains.admin_base import (
    BrainFilter,
    InBrainAdmin,
    ReadOnly,
    ReadOnlyInline,
    badge,
)
from brains.models import (
    Role,
    Token,
)


class TokenInline(ReadOnlyInline):
    model = Token
    brain_path = "brain"
    fields = ["kind", "device", "brain", "read_only", "last_used_at", "revoked_at"]
    ordering = ["-created_at"]
    show_change_link = True

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        return super().get_queryset(request).filter(parent=None)


@admin.register(Token)
class TokenAdmin(ReadOnly, InBrainAdmin):
    least_role = Role.MANAGER
    list_display = ["__str__", "state", "user", "device", "brain", "read_only", "last_used_at"]
    list_filter = [
        "kind",
        ("revoked_at", admin.EmptyFieldListFilter),
        "last_used_at",
        ("brain", BrainFilter),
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
        return badge("Revoked") if token.revoked_at else badge("Live", "good")

    @admin.action(description="Revoke the selected tokens")
    def revoke(self, request: HttpRequest, tokens: QuerySet[Token]) -> None:
        self.invoke_on_each(request, operations.REVOKE_TOKEN, tokens)
