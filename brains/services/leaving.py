"""What ends with a role, so that a new role later brings none of it back."""

from collections.abc import Iterable

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.utils import timezone
from django.utils.module_loading import import_string

from brains import audit
from brains.access import role_in
from brains.models import Brain


def end_lapsed_access(by: User | None, user: User, brains: Iterable[Brain]) -> None:
    """End the user's tokens, invitations and rights in those Brains where they have no role."""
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
    for ender in settings.ACCESS_ENDERS:
        import_string(ender)(by, holder, brain)
