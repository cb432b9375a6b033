"""Ends what a user holds across all apps, when they leave a team or the organisation."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from brains import audit
from brains.access import actor_for_user
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, StateConflict
from brains.core.operation import invoke
from brains.models import Role, UserRole
from brains.operations import GRANT_ROLE, REVOKE_ROLE
from brains.services import accounts
from brains.services.members import brains_relying_on_users
from runners.devices import revoke_device
from runners.models import Pairing
from tools.calls.lifecycle import refuse_disallowed_calls
from tools.groups.operations import REVOKE
from tools.models import Call, Runner, ToolRight, UserGrant


@transaction.atomic
def offboard(administrator: User, users: list[User], successor: User | None) -> None:
    """Offboard the users, and make the successor manager of each Brain that would have none.

    What they wrote, and their personal Brains, stay.
    """
    advisory_lock(Lock.OFFBOARDING)
    check_may_offboard(administrator, users)
    for brain in brains_relying_on_users(users):
        if successor is None or successor in users or not successor.is_active:
            raise StateConflict(f"{brain} would have no manager. Choose someone who stays.")
        actor = actor_for_user(administrator, brain.slug)
        invoke(GRANT_ROLE, actor, {"user": successor.username, "role": Role.MANAGER})
    for user in users:
        _offboard(administrator, user)


def check_may_offboard(administrator: User, users: list[User]) -> None:
    # Read afresh, so that two administrators cannot offboard each other at once.
    if not User.objects.filter(pk=administrator.pk, is_active=True, is_superuser=True).exists():
        raise Forbidden("Only a superuser may offboard someone.")
    if administrator in users:
        raise Forbidden("You cannot offboard yourself. Ask another administrator.")


def after_leaving(administrator: User, memberships: Iterable[tuple[User, int]]) -> None:
    """End the access and the waiting tool calls that depended on these memberships."""
    for user, group in memberships:
        accounts.handle_leaving(administrator, user, group)
        refuse_disallowed_calls(Call.objects.filter(user=user))


def describe_offboarding(user: User) -> list[str]:
    """List what the user would lose, leaving out everything in their personal Brain."""
    tokens = user.tokens.filter(parent=None, revoked_at=None, brain__owner=None)
    runners = Runner.objects.filter(device__user=user, brain__owner=None)
    losses = {
        "Tokens": [str(count)] if (count := tokens.count()) else [],
        "Devices": sorted(set(tokens.values_list("device__name", flat=True))),
        "Runners": [str(runner) for runner in runners.select_related("device")],
        "Brain roles": [
            f"{Role.from_codename(role.permission.codename).value} of {role.content_object}"
            for role in _roles_of(user)
        ],
        "Groups": [group.name for group in user.groups.all()],
        "Tool rights": [
            f"{ToolRight.from_codename(grant.permission.codename).label} on "
            f"{grant.content_object} in {grant.content_object.brain}"
            for grant in _rights_of(user)
        ],
        "Administration": ["all access"] if user.is_staff or user.is_superuser else [],
    }
    lines = [f"{kind}: {', '.join(names)}" for kind, names in losses.items() if names]
    return lines or ["Holds nothing in any shared Brain."]


def _offboard(administrator: User, user: User) -> None:
    for device in user.devices.all():
        revoke_device(administrator, device)
    Pairing.objects.filter(user=user).delete()
    for grant in _rights_of(user):
        group, right = grant.content_object, ToolRight.from_codename(grant.permission.codename)
        actor = actor_for_user(administrator, group.brain.slug)
        invoke(REVOKE, actor, {"group": group.name, "user": user.username, "right": right})
    for role in _roles_of(user):
        actor = actor_for_user(administrator, role.content_object.slug)
        invoke(REVOKE_ROLE, actor, {"user": user.username})
    memberships = [(user, team.pk) for team in user.groups.all()]
    user.groups.clear()
    after_leaving(administrator, memberships)
    user.user_permissions.clear()
    user.is_active = user.is_staff = user.is_superuser = False
    user.save(update_fields=["is_active", "is_staff", "is_superuser"])
    audit.record_in_admin(administrator, "user.offboard", user)


def _roles_of(user: User) -> QuerySet[UserRole]:
    roles = UserRole.objects.filter(user=user, content_object__owner=None)
    return roles.select_related("content_object", "permission").order_by("pk")


def _rights_of(user: User) -> QuerySet[UserGrant]:
    grants = UserGrant.objects.filter(user=user, content_object__brain__owner=None)
    return grants.select_related("content_object__brain", "permission").order_by("pk")
