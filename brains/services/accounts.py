from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User
from django.db import transaction

from brains import audit


@transaction.atomic
def deactivate(user: User, *, by: User | None = None) -> None:
    """End an account's sessions, tokens and open invitations for good, and refuse new ones.

    A trigger on `is_active` does the ending, so that no other way of clearing it can skip that.
    """
    user.is_active = False
    if User.objects.filter(pk=user.pk, is_active=True).update(is_active=False):
        _record(by, "user.deactivate", user)


@transaction.atomic
def reset_two_factor(user: User, *, by: User | None = None) -> bool:
    """For someone who has lost both their authenticator and their recovery codes."""
    removed, _ = Authenticator.objects.filter(user=user).delete()
    if removed:
        _record(by, "two_factor.reset", user)
    return bool(removed)


def _record(by: User | None, action: str, user: User) -> None:
    if by:
        audit.record_in_admin(by, action, user)
    else:
        audit.record_by_server(None, action, user)
