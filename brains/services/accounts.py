from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User
from django.db import transaction

from brains import audit
from brains.models import Brain
from brains.services.leaving import end_lapsed_access


@transaction.atomic
def reset_two_factor(user: User, *, by: User | None = None) -> bool:
    """For someone who has lost both their authenticator and their recovery codes."""
    removed, _ = Authenticator.objects.filter(user=user).delete()
    if removed:
        audit.record_by(by, "two_factor.reset", user)
    return bool(removed)


def record_joining(by: User | None, user: User, group_id: int, **details: audit.Detail) -> None:
    """A group carries roles and rights, so its members are audited like grants."""
    audit.record_by(by, "user.join_group", user, group=group_id, **details)


def settle_leaving(by: User | None, user: User, group_id: int, **details: audit.Detail) -> None:
    """Record that a user has left a group, and end the access that they had through it alone."""
    end_lapsed_access(by, user, Brain.objects.filter(group_roles__group=group_id))
    audit.record_by(by, "user.leave_group", user, group=group_id, **details)
