"""Roles, invitations to them, and the Brains that would be left without a manager."""

import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from guardian.shortcuts import assign_perm, remove_perm

from brains import audit, schemas
from brains.access import access_invitation, actor_for_user, role_in
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, NotFound, StateConflict
from brains.models import Brain, GroupRole, Invitation, Role, Token, UserRole
from brains.selectors import list_members
from brains.services.accounts import end_lapsed_access, end_rights, find_user
from brains.sso import providers

_WHY_CLOSED = {
    Invitation.State.ACCEPTED: "has already been used",
    Invitation.State.REVOKED: "was revoked",
    Invitation.State.EXPIRED: "has expired",
}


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


def create_invitation(
    actor: Actor, payload: schemas.CreateInvitationInput
) -> schemas.NewInvitationOutput:
    require_shared(actor.brain)
    secret = secrets.token_urlsafe(32)
    invitation = actor.brain.invitations.create(
        digest=Token.digest_of(secret),
        role=payload.role,
        label=payload.label,
        created_by=actor.user,
        expires_at=timezone.now() + timedelta(days=payload.days),
    )
    audit.record(actor, "invitation.create", invitation, role=payload.role, days=payload.days)
    link = settings.PUBLIC_URL + reverse("join", args=[secret])
    described = schemas.InvitationOutput.model_validate(invitation)
    return schemas.NewInvitationOutput(**dict(described), link=link)


def revoke_invitation(
    actor: Actor, payload: schemas.RevokeInvitationInput
) -> schemas.InvitationOutput:
    advisory_lock(Lock.INVITATION, payload.id)
    invitation = access_invitation(actor, payload.id)
    if invitation.accepted_by:
        raise StateConflict(
            f"{invitation.accepted_by.username} has already used this invitation. "
            "Remove their role instead."
        )
    if invitation.revoked_at is None:
        invitation.revoked_at = timezone.now()
        invitation.save(update_fields=["revoked_at"])
        audit.record(actor, "invitation.revoke", invitation)
    return schemas.InvitationOutput.model_validate(invitation)


def require_open(invitation: Invitation) -> None:
    reason = _WHY_CLOSED.get(invitation.state)
    if not reason and role_in(invitation.created_by, invitation.brain) is not Role.MANAGER:
        reason = "came from someone who no longer manages the Brain"
    if reason:
        raise NotFound(f"This invitation {reason}. Ask one of the Brain's managers for another.")


def may_invite_outsiders(user: User) -> bool:
    """Return whether the user's invitations override the limits on who may sign up.

    Anyone can create a Brain and manage it, so being a manager is not enough.
    """
    return user.is_superuser or not providers.is_sign_up_restricted()


def already_has_role(invitation: Invitation, user: User) -> bool:
    held = role_in(user, invitation.brain)
    return held is not None and held.rank >= Role(invitation.role).rank


@transaction.atomic
def accept_invitation(invitation: Invitation, user: User) -> None:
    """Give the user the invitation's role. If they have that or a higher one, leave it unused."""
    if already_has_role(invitation, user):
        return
    advisory_lock(Lock.INVITATION, invitation.pk)
    invitation.refresh_from_db()
    require_open(invitation)
    invitation.accepted_by = user
    invitation.save(update_fields=["accepted_by"])
    set_role(invitation.brain, user, Role(invitation.role))
    actor = actor_for_user(user, invitation.brain.slug)
    audit.record(actor, "invitation.accept", invitation, role=invitation.role)


@transaction.atomic
def sign_up(invitation: Invitation, username: str, password: str) -> User:
    """Create a local account and accept the invitation, or do neither."""
    if settings.SSO_ONLY:
        raise Forbidden("This server takes no passwords. Use single sign-on.")
    if not may_invite_outsiders(invitation.created_by):
        raise Forbidden(
            "This server restricts who may sign up, so this invitation makes no local account. "
            "Sign in first, use single sign-on, or ask a superuser for an invitation."
        )
    advisory_lock(Lock.IDENTITIES)
    if User.objects.filter(username__iexact=username).exists():
        raise StateConflict("That username is taken. Choose another.")
    user = User.objects.create_user(username, password=password)
    audit.record_by_server(None, "user.create", user, invitation=invitation.pk)
    accept_invitation(invitation, user)
    return user
