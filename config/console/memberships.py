"""What the pages of users and of groups share."""

from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest

from brains import audit
from brains.access import visible_brains
from brains.admin_base import Audited, ReadOnlyInline, badge, link
from brains.managers import unmanaged_brains
from brains.models import Role
from brains.portal import signed_in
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
    """Joining a group gives its roles and rights, so it is audited like a grant."""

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
            details = {"group": group, "self_granted": user == administrator}
            audit.record_in_admin(administrator, "user.join_group", user, **details)
        record_leaving(administrator, before - after)
        if before - after or "is_active" in form.changed_data:
            managed = visible_brains(administrator, Role.MANAGER)
            for brain in unmanaged_brains().filter(pk__in=managed):
                self.message_user(
                    request, f"{brain} has no manager. Appoint one.", messages.WARNING
                )


def record_leaving(administrator: User, memberships: Iterable[tuple[User, int]]) -> None:
    for user, group in memberships:
        audit.record_in_admin(administrator, "user.leave_group", user, group=group)
        refuse_what_may_not_run(Call.objects.filter(user=user))
