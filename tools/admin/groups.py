"""Tool groups and their rights."""

from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse

from brains.access import actor_for_user
from brains.admin_base import (
    BrainFilter,
    Effect,
    InBrainAdmin,
    annotation,
    badge,
    count_of,
)
from brains.admin_grants import GrantInline, edited_grants
from brains.operation import Operation, invoke
from brains.portal import signed_in
from tools.admin._fields import InSharedBrain
from tools.groups import operations as group_operations
from tools.models import (
    Connection,
    TeamGrant,
    ToolGroup,
    ToolRight,
    UserGrant,
)


class _ToolGrantInline(GrantInline):
    readonly_fields = ["flag"]
    permission_label = "Right"

    def flag(self, grant: UserGrant | TeamGrant) -> str:
        return badge("Self-granted", "warn") if grant.self_granted else ""


class UserGrantInline(_ToolGrantInline):
    model = UserGrant
    verbose_name = "user right"
    fields = ["user", "permission", "flag"]
    autocomplete_fields = ["user"]


class TeamGrantInline(_ToolGrantInline):
    model = TeamGrant
    verbose_name = "group right"
    fields = ["group", "permission", "flag"]
    autocomplete_fields = ["group"]


@admin.register(ToolGroup)
class ToolGroupAdmin(InSharedBrain, InBrainAdmin):
    fields = ["brain", "name", "environment", "keeps_evidence"]
    list_display = [
        "name",
        "brain",
        "environment",
        "connections",
        "grants",
        "self_grants",
        "keeps_evidence",
    ]
    list_filter = ["keeps_evidence", ("brain", BrainFilter)]
    search_fields = ["name", "brain__name"]
    autocomplete_fields = ["brain"]
    inlines = [UserGrantInline, TeamGrantInline]
    actions = ["remove"]

    connections = annotation("connection_count", "Connections")
    grants = annotation("grant_count", "Grants")
    self_grants = annotation("self_grant_count", "Self-granted")

    def get_queryset(self, request: HttpRequest) -> QuerySet[ToolGroup]:
        to_users = UserGrant.objects.filter(content_object=OuterRef("pk"))
        to_teams = TeamGrant.objects.filter(content_object=OuterRef("pk"))
        rows: QuerySet[ToolGroup] = super().get_queryset(request)
        return rows.annotate(
            connection_count=count_of(Connection.objects.filter(group=OuterRef("pk"))),
            grant_count=count_of(to_users) + count_of(to_teams),
            self_grant_count=count_of(to_users.filter(self_granted=True))
            + count_of(to_teams.filter(self_granted=True)),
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
            self.invoke_on(
                request,
                group_operations.UPDATE if change else group_operations.CREATE,
                obj,
                environment=obj.environment or None,
                keeps_evidence=obj.keeps_evidence,
            )
            obj.pk = obj.brain.tool_groups.get(name=obj.name).pk

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        user, group = signed_in(request), form.instance
        actor = actor_for_user(user, group.brain.slug)
        added, removed = edited_grants(formsets)
        # Share goes last, because the other changes may need it.
        removed.sort(
            key=lambda grant: (grant.codename == ToolRight.SHARE.codename, grant.holder == user)
        )
        for operation, grants in (
            (group_operations.GRANT, added),
            (group_operations.REVOKE, removed),
        ):
            for grant in grants:
                right = ToolRight.from_codename(grant.codename)
                invoke(operation, actor, {"group": group.name, "right": right, **grant.naming})

    @admin.action(description="Delete the selected tool groups…", permissions=["change"])
    def remove(self, request: HttpRequest, groups: QuerySet[ToolGroup]) -> HttpResponse | None:
        if self.is_confirmed(request):
            self.invoke_on_each(request, group_operations.DELETE, groups)
            return None
        return self.ask_to_confirm(
            request,
            groups,
            lambda group: Effect(
                f"{group} in {group.brain}",
                [f"Grants: {group.grant_count}", f"Connections: {group.connection_count}"],
            ),
            verb="Delete",
            warning="A group goes with its grants. One that still holds connections is kept.",
        )
