"""Invitation links: creating, revoking and accepting them, and signing up through one."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from brains import audit, schemas
from brains.access import access_invitation, actor_for_user, role_in
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, NotFound, StateConflict
from brains.models import Invitation, Role, Token
from brains.services.members import require_shared, set_role
from brains.sso import providers

_WHY_CLOSED = {
    Invitation.State.ACCEPTED: "has already been used",
    Invitation.State.REVOKED: "was revoked",
    Invitation.State.EXPIRED: "has expired",
}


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
