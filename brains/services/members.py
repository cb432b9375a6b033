from django.contrib.auth.models import Group, User
from guardian.shortcuts import assign_perm, remove_perm

from brains import audit, schemas
from brains.access import role_in
from brains.actors import Actor
from brains.errors import Conflict, Forbidden, NotFound
from brains.locks import hold_until_commit
from brains.models import Brain, Role
from brains.selectors import list_members


def grant_role(actor: Actor, payload: schemas.GrantRoleInput) -> schemas.MembersOutput:
    return _change_role(actor, payload, payload.role)


def revoke_role(actor: Actor, payload: schemas.MemberInput) -> schemas.MembersOutput:
    return _change_role(actor, payload, None)


def require_shared(brain: Brain) -> None:
    if brain.is_personal:
        raise Forbidden("A personal Brain cannot be shared. Create a Brain for the team instead.")


def set_role(brain: Brain, holder: User | Group, role: Role | None) -> None:
    require_shared(brain)
    hold_until_commit("roles", brain.pk)
    for other in Role:
        remove_perm(other.codename, holder, brain)
    if role:
        assign_perm(role.codename, holder, brain)


def record_role_change(actor: Actor, brain: Brain, holder: User | Group, role: Role | None) -> None:
    who = {"user" if isinstance(holder, User) else "group": holder.pk}
    audit.record(actor, "member.grant" if role else "member.revoke", brain, role=role, **who)


def _change_role(
    actor: Actor, payload: schemas.MemberInput, role: Role | None
) -> schemas.MembersOutput:
    holder = find_holder(payload)
    set_role(actor.brain, holder, role)
    if role_in(actor.user, actor.brain) is not Role.MANAGER and not _has_manager(actor.brain):
        raise Conflict("That would leave the Brain without a manager. Appoint another first.")
    record_role_change(actor, actor.brain, holder, role)
    return list_members(actor, payload)


def find_holder(payload: schemas.MemberInput) -> User | Group:
    holder: User | Group | None
    if payload.user:
        holder = User.objects.filter(username=payload.user).first()
    else:
        holder = Group.objects.filter(name=payload.team).first()
    if holder is None:
        kind = "user" if payload.user else "group"
        raise NotFound(
            f"There is no {kind} '{payload.user or payload.team}'. "
            f"An administrator adds {kind}s under Administration."
        )
    return holder


def _has_manager(brain: Brain) -> bool:
    managing = {"permission__codename": Role.MANAGER.codename}
    return (
        brain.user_roles.filter(user__is_active=True, **managing).exists()
        or brain.group_roles.filter(group__user__is_active=True, **managing).exists()
    )
