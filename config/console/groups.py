"""The admin page for groups, which the API calls teams, and what the users' page shares."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AutocompleteSelectMultiple
from django.contrib.auth.admin import GroupAdmin
from django.contrib.auth.models import Group, User
from django.db.models import OuterRef, QuerySet
from django.http import HttpRequest

from brains.access import visible_brains
from brains.admin.grants import warn_of_unmanaged
from brains.core.admin import Audited, ReadOnlyInline, annotation, badge, count_of, link
from brains.core.portal import signed_in
from brains.models import Brain, GroupRole, Role
from brains.services import accounts
from brains.services.members import brains_relying_on_groups
from tools.calls.lifecycle import refuse_disallowed_calls
from tools.models import Call, TeamGrant, ToolRight

Membership = User.groups.through


class RolesInline(ReadOnlyInline):
    verbose_name_plural = "Brain roles"
    brain_path = "content_object"
    fields = ["brain", "role"]
    readonly_fields = ["brain", "role"]

    def brain(self, row: Any) -> str:
        return link(row.content_object.name, "admin:brains_brain_change", row.content_object_id)

    def role(self, row: Any) -> str:
        return Role.from_codename(row.permission.codename).label


class RightsInline(ReadOnlyInline):
    verbose_name_plural = "tool rights"
    brain_path = "content_object__brain"
    fields = ["tool_group", "right", "flag"]
    readonly_fields = ["tool_group", "right", "flag"]

    def tool_group(self, row: Any) -> str:
        group = row.content_object
        return link(f"{group} in {group.brain}", "admin:tools_toolgroup_change", group.pk)

    def right(self, row: Any) -> str:
        return ToolRight.from_codename(row.permission.codename).label

    def flag(self, row: Any) -> str:
        return badge("Self-granted", "warn") if row.self_granted else ""


class MembershipAdmin(Audited):
    """The base of the users' and groups' pages. It audits who joins and leaves a group."""

    # The side of a membership that this page edits.
    side = ""

    def get_inlines(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.inlines if obj else []

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        administrator = signed_in(request)
        rows = Membership.objects.filter(**{self.side: form.instance}).select_related("user")
        before = {(row.user, row.group_id) for row in rows.all()}
        super().save_related(request, form, formsets, change)
        if "members" in form.changed_data:
            form.instance.user_set.set(form.cleaned_data["members"])
        after = {(row.user, row.group_id) for row in rows.all()}
        for user, group in after - before:
            accounts.record_joining(administrator, user, group, self_granted=user == administrator)
        after_leaving(administrator, before - after)
        if "is_superuser" in form.changed_data:
            shared = Brain.objects.filter(owner=None)
            accounts.end_lapsed_access(administrator, form.instance, shared)
        if before - after or "is_active" in form.changed_data:
            warn_of_unmanaged(request, visible_brains(administrator, Role.MANAGER))


def after_leaving(administrator: User, memberships: Iterable[tuple[User, int]]) -> None:
    """End the access and the waiting tool calls that depended on these memberships."""
    for user, group in memberships:
        accounts.handle_leaving(administrator, user, group)
        refuse_disallowed_calls(Call.objects.filter(user=user))


admin.site.unregister(Group)


class GroupRolesInline(RolesInline):
    model = GroupRole


class GroupRightsInline(RightsInline):
    model = TeamGrant


class TeamForm(forms.ModelForm[Group]):
    members = forms.ModelMultipleChoiceField(
        User.objects.all(),
        required=False,
        widget=AutocompleteSelectMultiple(Membership._meta.get_field("user"), admin.site),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["members"] = list(self.instance.user_set.all())


@admin.register(Group)
class TeamAdmin(MembershipAdmin, GroupAdmin):
    side = "group"
    form = TeamForm
    fieldsets = [
        (None, {"fields": ["name", "members"]}),
        ("Administration", {"fields": ["permissions"], "classes": ["collapse"]}),
    ]
    list_display = ["name", "size", "roles", "rights"]
    inlines = [GroupRolesInline, GroupRightsInline]

    size = annotation("member_count", "Members")
    roles = annotation("role_count", "Brain roles")
    rights = annotation("right_count", "Tool rights")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        managed, group = visible_brains(signed_in(request), Role.MANAGER), OuterRef("pk")
        rows: QuerySet[Group] = super().get_queryset(request)
        return rows.annotate(
            member_count=count_of(Membership.objects.filter(group=group)),
            role_count=count_of(GroupRole.objects.filter(group=group, content_object__in=managed)),
            right_count=count_of(
                TeamGrant.objects.filter(group=group, content_object__brain__in=managed)
            ),
        )

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Allow only superusers, since a group carries roles in any Brain and permissions here."""
        return self.has_administer_permission(request)

    has_change_permission = has_delete_permission = has_add_permission

    def members(self, group: Group) -> str:
        """List the members, in place of the form's field, for staff who may only view."""
        return ", ".join(user.username for user in group.user_set.order_by("username"))

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        names, counts, lacking, protected = super().get_deleted_objects(objs, request)
        relying = brains_relying_on_groups(list(objs))
        protected += [f"The last manager of {brain}. Appoint another first." for brain in relying]
        return names, counts, lacking, protected

    def delete_model(self, request: HttpRequest, obj: Group) -> None:
        self.delete_queryset(request, Group.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Group]) -> None:
        rows = Membership.objects.filter(group__in=list(queryset)).select_related("user")
        memberships = [(row.user, row.group_id) for row in rows]
        # Before the groups are deleted, since their roles tell which Brains their members leave.
        rows.delete()
        after_leaving(signed_in(request), memberships)
        queryset.delete()
