"""Groups of users, which the portal and the API call teams."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AutocompleteSelectMultiple
from django.contrib.auth.admin import GroupAdmin
from django.contrib.auth.models import Group, User
from django.db.models import OuterRef, QuerySet
from django.http import HttpRequest

from brains.access import visible_brains
from brains.admin_base import annotation, count_of
from brains.managers import brains_relying_on_groups
from brains.models import GroupRole, Role
from brains.portal import signed_in
from config.console.memberships import (
    Membership,
    MembershipAdmin,
    RightsInline,
    RolesInline,
    after_leaving,
)
from tools.models import TeamGrant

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

    # A group carries roles in any Brain and permissions here, so only superusers edit one.
    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_administer_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_administer_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_administer_permission(request)

    def members(self, group: Group) -> str:
        """In place of the form's field, for those who may only look."""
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
        # While the groups stand, their roles tell which Brains their members leave.
        rows.delete()
        after_leaving(signed_in(request), memberships)
        queryset.delete()
