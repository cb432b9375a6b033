"""Granting and revoking roles, and finding the Brains that would be left without a manager."""

from collections.abc import Iterable

from django.contrib.auth.models import Group, User
from django.db.models import Q, QuerySet
from guardian.shortcuts import assign_perm, remove_perm

from brains import audit, schemas
from brains.access import role_in
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, NotFound, StateConflict
from brains.models import Brain, GroupRole, Role, UserRole
from brains.selectors import list_members
from brains.services.accounts import end_lapsed_access, end_rights, find_user


def grant_role(actor: Actor, payload: schemas.GrantRoleInput) -> schemas.MembersOutput:
    return _change_role(actor, payload, payload.role)


def revoke_role(actor: Actor, payload: schemas.MemberInput) -> schemas.MembersOutput:
    return _change_role(actor, payload, None)


def _change_role(
    actor: Actor, payload: schemas.MemberInput, role: Role | None
) -> schemas.MembersOutput:
    user, brain, holder = actor.user, actor.brain, find_holder(payload)
    was = role_held(brain, holder)
    set_role(brain, holder, role)
    if role_in(user, brain) is not Role.MANAGER and unmanaged_brains().contains(brain):
        raise StateConflict("That would leave the Brain without a manager. Appoint another first.")
    is_flagged = role and (user.is_staff or user.is_superuser) and is_or_includes(holder, user)
    flag = {"self_granted": True} if is_flagged else {}
    record_role_change(actor, brain, holder, role, was=was, **flag)
    if role is None:
        end_access(user, holder, brain)
    return list_members(actor, payload)


def require_shared(brain: Brain) -> None:
    if brain.is_personal:
        raise Forbidden("A personal Brain cannot be shared. Create a Brain for the team instead.")


def role_held(brain: Brain, holder: User | Group) -> Role | None:
    """Return the holder's own role, which leaves out a user's teams."""
    # Not guardian's `get_user_perms`, which hides the role of a deactivated user.
    rows = brain.user_roles if isinstance(holder, User) else brain.group_roles
    held = rows.filter(**holder_id_field(holder)).values_list("permission__codename", flat=True)
    return next(map(Role.from_codename, held), None)


def set_role(brain: Brain, holder: User | Group, role: Role | None) -> None:
    require_shared(brain)
    advisory_lock(Lock.ROLES, brain.pk)
    for other in Role:
        remove_perm(other.codename, holder, brain)
    if role:
        assign_perm(role.codename, holder, brain)


def end_access(by: User | None, holder: User | Group, brain: Brain) -> None:
    """End the tokens and rights that depended on a role. Call it after removing the role."""
    if isinstance(holder, Group):
        end_rights(by, holder, brain)
    for user in holder.user_set.all() if isinstance(holder, Group) else [holder]:
        end_lapsed_access(by, user, [brain])


def record_role_change(
    actor: Actor, brain: Brain, holder: User | Group, role: Role | None, **details: audit.Detail
) -> None:
    action = "member.grant" if role else "member.revoke"
    audit.record(actor, action, brain, role=role, **holder_id_field(holder), **details)


def find_holder(payload: schemas.MemberInput) -> User | Group:
    if payload.user:
        if user := find_user(payload.user):
            return user
        raise NotFound(
            f"There is no user '{payload.user}'. Invite them, or ask an administrator to add them."
        )
    if team := Group.objects.filter(name=payload.team).first():
        return team
    raise NotFound(
        f"There is no team '{payload.team}'. An administrator adds teams under Groups, in admin."
    )


def is_or_includes(holder: User | Group, user: User) -> bool:
    return holder == user if isinstance(holder, User) else user.groups.contains(holder)


def holder_id_field(holder: User | Group) -> dict[str, int]:
    """Return `{"user": id}` or `{"group": id}`, for an audit event or a filter."""
    return {"user" if isinstance(holder, User) else "group": holder.pk}


def unmanaged_brains(
    *, without_users: Iterable[User] = (), without_groups: Iterable[Group] = ()
) -> QuerySet[Brain]:
    """Return the shared Brains with no active manager, once these users and groups are gone.

    A superuser counts only where they hold the role.
    """
    staying = User.objects.filter(is_active=True).exclude(pk__in=[u.pk for u in without_users])
    groups = Group.objects.filter(user__in=staying).exclude(pk__in=[g.pk for g in without_groups])
    return Brain.objects.filter(owner=None).exclude(_managed_by(staying, groups))


def brains_relying_on_users(users: list[User]) -> QuerySet[Brain]:
    theirs = _managed_by(users, Group.objects.filter(user__in=users))
    return unmanaged_brains(without_users=users).filter(theirs)


def brains_relying_on_groups(groups: list[Group]) -> QuerySet[Brain]:
    return unmanaged_brains(without_groups=groups).filter(_managed_by([], groups))


def _managed_by(users: Iterable[User], groups: Iterable[Group]) -> Q:
    managing = Q(permission__codename=Role.MANAGER.codename)
    directly = UserRole.objects.filter(managing, user__in=users)
    by_group = GroupRole.objects.filter(managing, group__in=groups)
    return Q(pk__in=directly.values("content_object")) | Q(pk__in=by_group.values("content_object"))
