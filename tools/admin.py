from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from brains.access import visible_brains
from brains.admin_base import Audited, BrainFilter, InBrainAdmin, ReadOnly, ReadOnlyInline
from brains.portal import signed_in
from brains.sealing import seal
from tools.connections import operations
from tools.connections.credentials import describe_credential
from tools.models import Call, Connection, Tool, Vault, VaultPrefix


class ToolInline(ReadOnlyInline):
    model = Tool
    fields = ["name", "status", "approval"]
    readonly_fields = ["status"]


@admin.register(Connection)
class ConnectionAdmin(ReadOnly, InBrainAdmin):
    list_display = ["name", "brain", "group", "runs_on", "credential", "checked_at", "problem"]
    list_filter = ["allows_private", ("brain", BrainFilter)]
    list_select_related = ["brain", "group"]
    search_fields = ["name", "url"]
    inlines = [ToolInline]
    actions = ["refresh", "withhold"]
    addressed_by = "name"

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
    list_filter = ["state", ("brain", BrainFilter)]
    list_select_related = ["user", "brain"]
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


class VaultForm(forms.ModelForm[Vault]):
    secret = forms.RegexField(
        r"^[!-~]+$",
        label="Token or AppRole secret id",
        strip=True,
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted, and never shown. Leave it empty to keep the stored one.",
    )

    def clean_secret(self) -> str:
        # Otherwise whoever may edit the address could have the secret sent to themselves.
        if not self.cleaned_data["secret"] and {"address", "role_id"} & set(self.changed_data):
            raise forms.ValidationError("A new address or role needs its secret.")
        return str(self.cleaned_data["secret"])


class PrefixInline(admin.TabularInline[VaultPrefix, Vault]):
    model = VaultPrefix
    autocomplete_fields = ["brain"]
    extra = 1

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name == "brain":
            options["queryset"] = visible_brains(signed_in(request)).filter(owner=None)
        return super().formfield_for_foreignkey(db_field, request, **options)


@admin.register(Vault)
class VaultAdmin(Audited):
    form = VaultForm
    list_display = ["name", "address", "role_id"]
    inlines = [PrefixInline]

    def save_model(self, request: HttpRequest, obj: Vault, form: Any, change: bool) -> None:
        if secret := form.cleaned_data["secret"]:
            obj.sealed_secret = seal(secret)
        obj.save()
