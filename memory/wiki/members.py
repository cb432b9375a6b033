"""The people whom a Brain's pages can name: in a mention, or as an owner."""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from brains.models import Brain, Role


def members_of(brain: Brain, at_least: Role = Role.READER) -> QuerySet[User]:
    """Return the active users who own the Brain or hold such a role, their own or a team's."""
    active = User.objects.filter(is_active=True)
    if brain.owner_id:
        return active.filter(pk=brain.owner_id)
    suffices = Q(permission__codename__in=[r.codename for r in Role if r.rank >= at_least.rank])
    users = brain.user_roles.filter(suffices).values("user")
    in_teams = User.objects.filter(groups__in=brain.group_roles.filter(suffices).values("group"))
    return active.filter(Q(pk__in=users) | Q(pk__in=in_teams))


def readers_of(brain: Brain) -> QuerySet[User]:
    """Return all who may read the Brain's pages: its members, and superusers if it is shared."""
    superusers = User.objects.filter(is_active=True, is_superuser=True)
    return members_of(brain) if brain.is_personal else members_of(brain) | superusers
