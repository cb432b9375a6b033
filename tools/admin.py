"""Admin pages for connections, calls, tool groups and Vault."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse

from brains.access import actor_for_user, visible_brains
from brains.admin.grants import GrantInline, edited_grants
from brains.core import admin as base
from brains.core.admin import BrainFilter, Effect, annotation, badge, count_of
from brains.core.crypto import encrypt_secret
from brains.core.operation import Operation, invoke
from brains.core.portal import signed_in
from brains.forms import SecretInput
from brains.models import Role
from tools import models
from tools.access import has_right
from tools.connections.accounts import end_accounts_kept_in
from tools.connections.credentials import describe_credential
from tools.connections.operations import REFRESH, WITHHOLD
from tools.groups.operations import CREATE, DELETE, GRANT, REVOKE, UPDATE
from tools.models import Connection, Tool, ToolGroup, ToolRight, Vault


class InSharedBrain:
    """Limit `brain` to visible shared Brains, since the form would take any posted id."""

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name == "brain":
            options["queryset"] = visible_brains(signed_in(request)).filter(owner=None)
        return super().formfield_for_foreignkey(db_field, request, **options)  # type: ignore[misc]


class HealthFilter(base.ConditionFilter):
    title = parameter_name = "health"
    conditions = {
        "failing": ("Failing", ~Q(problem="")),
        "waiting": ("Has tools to approve", Q(waiting_count__gt=0)),
    }


class ToolInline(base.ReadOnlyInline):
    model = Tool
    fields = ["name", "status", "approval"]
    readonly_fields = ["status"]


class AccountInline(base.ReadOnlyInline):
    model = models.Account
    fields = ["user", "state", "vault", "created_at"]
    readonly_fields = ["created_at"]


class RuleInline(base.ReadOnlyInline):
    model = models.ArgumentRule
    fields = ["argument", "kind", "values", "tools", "except_tools"]


def _manages(request: HttpRequest, connection: Connection | None) -> bool:
    """Say whether the user may see a connection's details. A role in the Brain is not enough."""
    user = signed_in(request)
    return connection is not None and has_right(user, ToolRight.MANAGE, connection.group_id)


@admin.register(Connection)
class ConnectionAdmin(base.ReadOnly, base.InBrainAdmin):
    list_display = ["name", "brain", "group", "runs_on"]
    list_display += ["health", "approved", "waiting", "checked_at"]
    list_filter = [HealthFilter, "allows_private", ("brain", BrainFilter)]
    search_fields = ["name", "group__name", "runs_on"]
    actions = ["refresh", "withhold"]
    addressed_by = "name"

    approved = annotation("approved_count", "Approved tools")
    waiting = annotation("waiting_count", "To approve")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Connection]:
        listed = Tool.objects.filter(Tool.LISTED, connection=OuterRef("pk"))
        rows: QuerySet[Connection] = super().get_queryset(request)
        return rows.annotate(
            approved_count=count_of(listed.filter(Tool.APPROVED)),
            waiting_count=count_of(listed.filter(Tool.WAITING)),
        )

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        managed = ["url", "command", "auth", "issuer", "credential"]
        managed += ["allows_private", "private_host", "problem"]
        limits = ["timeout_seconds", "calls_per_minute"]
        return [*self.list_display, *(managed + limits if _manages(request, obj) else [])]

    def get_inlines(self, request: HttpRequest, obj: Any = None) -> Any:
        return [ToolInline, RuleInline, AccountInline] if _manages(request, obj) else []

    @admin.display(description="Last check")
    def health(self, connection: Connection) -> str:
        if connection.problem:
            return badge("Failing", "bad")
        return badge("Working", "good") if connection.checked_at else badge("Not checked")

    def credential(self, connection: Connection) -> str | None:
        return describe_credential(connection)

    @admin.action(description="Check the selected connections now")
    def refresh(self, request: HttpRequest, connections: QuerySet[Connection]) -> None:
        self.invoke_on_each(request, REFRESH, connections)

    @admin.action(description="Withhold all tools of the selected connections")
    def withhold(self, request: HttpRequest, connections: QuerySet[Connection]) -> None:
        self.invoke_on_each(request, WITHHOLD, connections)


@admin.register(models.Call)
class CallAdmin(base.ReadOnly, base.InBrainAdmin):
    list_display: list[Any] = ["created_at", "user", "brain", "connection_name", "tool", "state"]
    heading = "Tool calls"
    least_role = Role.MANAGER
    list_filter = ["state", "created_at", ("brain", BrainFilter)]
    search_fields = ["user__username", "connection_name", "tool"]
    ordering = ["-created_at"]
    # Not its arguments or result, which are its caller's.
    fields = [*list_display, "environment", "approved_by", "runner", "started_at", "finished_at"]


class _ToolGrantInline(GrantInline):
    readonly_fields = ["expires_at", "flag"]
    permission_label = "Right"

    def flag(self, grant: models.UserGrant | models.TeamGrant) -> str:
        return badge("Self-granted", "warn") if grant.self_granted else ""


class UserGrantInline(_ToolGrantInline):
    model = models.UserGrant
    verbose_name = "user right"
    fields = ["user", "permission", "expires_at", "flag"]
    autocomplete_fields = ["user"]


class TeamGrantInline(_ToolGrantInline):
    model = models.TeamGrant
    verbose_name = "group right"
    fields = ["group", "permission", "expires_at", "flag"]
    autocomplete_fields = ["group"]


@admin.register(ToolGroup)
class ToolGroupAdmin(InSharedBrain, base.InBrainAdmin):
    fields = ["brain", "name", "environment", "keeps_evidence"]
    list_display = ["name", "brain", "environment"]
    list_display += ["connections", "grants", "self_grants", "keeps_evidence"]
    list_filter = ["keeps_evidence", ("brain", BrainFilter)]
    search_fields = ["name", "brain__name"]
    autocomplete_fields = ["brain"]
    inlines = [UserGrantInline, TeamGrantInline]
    actions = ["remove"]

    connections = annotation("connection_count", "Connections")
    grants = annotation("grant_count", "Grants")
    self_grants = annotation("self_grant_count", "Self-granted")

    def get_queryset(self, request: HttpRequest) -> QuerySet[ToolGroup]:
        def count_grants(**filters: Any) -> Any:
            to_users = models.UserGrant.objects.filter(content_object=OuterRef("pk"), **filters)
            to_teams = models.TeamGrant.objects.filter(content_object=OuterRef("pk"), **filters)
            return count_of(to_users) + count_of(to_teams)

        rows: QuerySet[ToolGroup] = super().get_queryset(request)
        return rows.annotate(
            connection_count=count_of(Connection.objects.filter(group=OuterRef("pk"))),
            grant_count=count_grants(),
            self_grant_count=count_grants(self_granted=True),
        )

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["brain", "name"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # Stock deletion would bypass the operation, so there is an action in its place.
        return False

    def invoke_on(
        self, request: HttpRequest, operation: Operation[Any, Any], row: Any, **arguments: Any
    ) -> Any:
        return super().invoke_on(request, operation, row, group=row.name, **arguments)

    def save_model(self, request: HttpRequest, obj: ToolGroup, form: Any, change: bool) -> None:
        # Someone with only Share may save grants, which must not count as an update.
        if form.has_changed():
            operation = UPDATE if change else CREATE
            policy = {"environment": obj.environment or None, "keeps_evidence": obj.keeps_evidence}
            self.invoke_on(request, operation, obj, **policy)
            obj.pk = obj.brain.tool_groups.get(name=obj.name).pk

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        user, group = signed_in(request), form.instance
        actor = actor_for_user(user, group.brain.slug)
        added, removed = edited_grants(formsets)
        # Share goes last, because the other changes may need it.
        share = ToolRight.SHARE.codename
        removed.sort(key=lambda grant: (grant.codename == share, grant.holder == user))
        steps: list[tuple[Operation[Any, Any], Any]] = [(GRANT, added), (REVOKE, removed)]
        for operation, grants in steps:
            for grant in grants:
                right = ToolRight.from_codename(grant.codename)
                invoke(operation, actor, {"group": group.name, "right": right, **grant.naming})

    @admin.action(description="Delete the selected tool groups…", permissions=["change"])
    def remove(self, request: HttpRequest, groups: QuerySet[ToolGroup]) -> HttpResponse | None:
        if self.is_confirmed(request):
            self.invoke_on_each(request, DELETE, groups)
            return None
        warning = "A group goes with its grants. One that still holds connections is kept."
        return self.ask_to_confirm(request, groups, self._effect_on, verb="Delete", warning=warning)

    def _effect_on(self, group: Any) -> Effect:
        counts = [f"Grants: {group.grant_count}", f"Connections: {group.connection_count}"]
        return Effect(f"{group} in {group.brain}", counts)


class VaultForm(forms.ModelForm[Vault]):
    secret = forms.RegexField(
        r"^[!-~]+$",
        label="Token or AppRole secret id",
        strip=True,
        required=False,
        widget=SecretInput,
        help_text="Stored encrypted, and never shown. Leave it empty to keep the stored one.",
    )

    def clean_secret(self) -> str:
        # Otherwise whoever may edit the address could have the secret sent to themselves.
        if not self.cleaned_data["secret"] and {"address", "role_id"} & set(self.changed_data):
            raise forms.ValidationError("A new address or role needs its secret.")
        return str(self.cleaned_data["secret"])


class PrefixInline(base.SuperusersOnly, InSharedBrain, admin.TabularInline[Any, Vault]):
    model = models.VaultPrefix
    autocomplete_fields = ["brain"]
    extra = 1


@admin.register(Vault)
class VaultAdmin(base.SuperusersOnly, base.Audited):
    """For superusers only: whoever can move a prefix can read another Brain's secrets."""

    form = VaultForm
    list_display = ["name", "address", "namespace", "signs_in_with", "brains"]
    search_fields = ["name", "address"]
    inlines = [PrefixInline]

    brains = annotation("brain_count", "Brains")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Vault]:
        prefixes = models.VaultPrefix.objects.filter(vault=OuterRef("pk"))
        rows: QuerySet[Vault] = super().get_queryset(request)
        return rows.annotate(brain_count=count_of(prefixes))

    def signs_in_with(self, vault: Vault) -> str:
        return "AppRole" if vault.role_id else "Token"

    def save_model(self, request: HttpRequest, obj: Vault, form: Any, change: bool) -> None:
        if secret := form.cleaned_data["secret"]:
            obj.sealed_secret = encrypt_secret(secret)
        obj.save()

    def delete_model(self, request: HttpRequest, obj: Vault) -> None:
        end_accounts_kept_in(signed_in(request), obj)
        obj.delete()

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Vault]) -> None:
        for vault in queryset:
            self.delete_model(request, vault)
