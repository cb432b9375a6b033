"""Accounts: the first administrator, two-factor resets, and ending access along with a role."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.utils import timezone
from django.utils.module_loading import import_string

from brains import audit
from brains.access import role_in
from brains.core.database import Lock, advisory_lock
from brains.models import Brain

DEFAULT_OWNER = "admin"


@dataclass(frozen=True)
class Owner:
    username: str
    generated_password: str | None = None


def find_user(username: str) -> User | None:
    """Return the user of this name. An exact match wins; otherwise case is ignored."""
    users = User.objects.filter(username__iexact=username).order_by("pk")
    return min(users, key=lambda user: user.username != username, default=None)


@transaction.atomic
def ensure_owner(username: str | None, password: str | None) -> Owner:
    """Create the first administrator, unless the installation already has one."""
    advisory_lock(Lock.OWNER)
    if existing := User.objects.filter(is_superuser=True).order_by("pk").first():
        return Owner(existing.username)
    generated = None if password else secrets.token_urlsafe(12)
    owner, _ = User.objects.get_or_create(username=username or DEFAULT_OWNER)
    owner.is_staff = owner.is_superuser = True
    owner.set_password(password or generated)
    owner.save()
    audit.record_by_server(None, "user.create_owner", owner)
    return Owner(owner.username, generated)


@transaction.atomic
def reset_two_factor(user: User, *, by: User | None = None) -> bool:
    """Turn off a user's two-factor sign-in, and return whether it was on."""
    removed, _ = Authenticator.objects.filter(user=user).delete()
    if removed:
        audit.record_by(by, "two_factor.reset", user)
    return bool(removed)


def record_joining(by: User | None, user: User, group_id: int, **details: audit.Detail) -> None:
    """Log that a user has joined a group. A group carries roles, so joining is like a grant."""
    audit.record_by(by, "user.join_group", user, group=group_id, **details)


def handle_leaving(by: User | None, user: User, group_id: int, **details: audit.Detail) -> None:
    """Record that a user has left a group, and end the access that they had through it alone."""
    end_lapsed_access(by, user, Brain.objects.filter(group_roles__group=group_id))
    audit.record_by(by, "user.leave_group", user, group=group_id, **details)


def end_lapsed_access(by: User | None, user: User, brains: Iterable[Brain]) -> None:
    """End the user's tokens, invitations and rights in those Brains where they have no role.

    They are revoked for good, so that a new role later brings none of them back.
    """
    now = timezone.now()
    for brain in brains:
        if role_in(user, brain):
            continue
        for token in brain.tokens.filter(user=user, parent=None, revoked_at=None):
            token.revoked_at = now
            token.save(update_fields=["revoked_at"])
            audit.record_by(by, "token.revoke", token, user=user.pk)
        unused = brain.invitations.filter(created_by=user, accepted_by=None, revoked_at=None)
        unused.update(revoked_at=now)
        end_rights(by, user, brain)


def end_rights(by: User | None, holder: User | Group, brain: Brain) -> None:
    """Have each app that settings list remove the holder's rights in the Brain."""
    for ender in settings.ACCESS_ENDERS:
        import_string(ender)(by, holder, brain)
