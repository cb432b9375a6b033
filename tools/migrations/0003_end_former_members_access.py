from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone


def end_access(apps: Any, schema_editor: Any) -> None:
    """Former members' tokens, invitations and tool rights waited for their next role."""

    def rows(label: str) -> Any:
        return apps.get_model(label).objects

    def without_role(label: str, user: str, brain: str) -> Any:
        here = {"content_object": OuterRef(brain)}
        return rows(label).exclude(
            Q((f"{user}__is_superuser", True))
            | Q((f"{brain}__owner__isnull", False))
            | Exists(rows("brains.UserRole").filter(user=OuterRef(user), **here))
            | Exists(rows("brains.GroupRole").filter(group__user=OuterRef(user), **here))
        )

    now = timezone.now()
    tokens = without_role("brains.Token", "user", "brain")
    tokens.filter(parent=None, revoked_at=None).update(revoked_at=now)
    invitations = without_role("brains.Invitation", "created_by", "brain")
    invitations.filter(accepted_by=None, revoked_at=None).update(revoked_at=now)
    for grant in without_role("tools.UserGrant", "user", "content_object__brain"):
        # A right may also be given ahead of a first role, and that one stays.
        removed = Q(action="member.revoke", brain=grant.content_object.brain_id)
        left = Q(action="user.leave_group", target=f"user:{grant.user_id}")
        if (
            rows("brains.AuditEvent")
            .filter(removed & Q(details__user=grant.user_id) | left)
            .exists()
        ):
            grant.delete()


class Migration(migrations.Migration):
    dependencies = [("tools", "0002_schedule_jobs"), ("brains", "0009_addresses_and_sharing")]

    operations = [migrations.RunPython(end_access, migrations.RunPython.noop)]
