from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User
from django.db import transaction

from brains import audit


@transaction.atomic
def reset_two_factor(user: User, *, by: User | None = None) -> bool:
    """For someone who has lost both their authenticator and their recovery codes."""
    removed, _ = Authenticator.objects.filter(user=user).delete()
    if removed:
        _record(by, "two_factor.reset", user)
    return bool(removed)


def record_joining(by: User | None, user: User, group_id: int, **details: audit.Detail) -> None:
    """A group carries roles and rights, so its members are audited like grants."""
    _record(by, "user.join_group", user, group=group_id, **details)


def record_leaving(by: User | None, user: User, group_id: int, **details: audit.Detail) -> None:
    _record(by, "user.leave_group", user, group=group_id, **details)


def _record(by: User | None, action: str, user: User, **details: audit.Detail) -> None:
    if by:
        audit.record_in_admin(by, action, user, **details)
    else:
        audit.record_by_server(None, action, user, **details)
