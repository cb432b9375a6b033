"""What the pages of users and of groups share."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest

from brains.access import visible_brains
from brains.admin_base import Audited, ReadOnlyInline, badge, link
from brains.admin_grants import warn_of_unmanaged
from brains.models import Brain, Role
from brains.portal import signed_in
from brains.services import accounts
from brains.services.leaving import end_lapsed_access
from tools.calls.lifecycle import refuse_what_may_not_run
from tools.models import Call, ToolRight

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
            end_lapsed_access(administrator, form.instance, Brain.objects.filter(owner=None))
        if before - after or "is_active" in form.changed_data:
            warn_of_unmanaged(request, visible_brains(administrator, Role.MANAGER))


def after_leaving(administrator: User, memberships: Iterable[tuple[User, int]]) -> None:
    for user, group in memberships:
        accounts.settle_leaving(administrator, user, group)
        refuse_what_may_not_run(Call.objects.filter(user=user))
