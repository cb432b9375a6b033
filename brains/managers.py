"""Which Brains have no manager, or would have none."""

from collections.abc import Iterable

from django.contrib.auth.models import Group, User
from django.db.models import Q, QuerySet

from brains.models import Brain, GroupRole, Role, UserRole


def unmanaged_brains(
    *, without_users: Iterable[User] = (), without_groups: Iterable[Group] = ()
) -> QuerySet[Brain]:
    """A superuser counts only where they hold the role."""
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
