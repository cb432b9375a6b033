"""Who may see and do what with tools.

Every member sees which groups and connections exist. Anything else needs a right on the group.
"""

from collections import defaultdict
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from guardian.shortcuts import get_objects_for_user

from brains.core.actors import Actor
from brains.core.errors import Forbidden, NotFound
from tools.models import Call, Connection, Runner, ToolGroup, ToolRight


def groups_with(actor: Actor, right: ToolRight) -> QuerySet[ToolGroup]:
    return _granted(actor.user, right, actor.brain.tool_groups.all())


def has_right(user: User, right: ToolRight, group_id: int) -> bool:
    return _granted(user, right, ToolGroup.objects.filter(pk=group_id)).exists()


def rights_by_group(actor: Actor) -> defaultdict[int, list[ToolRight]]:
    """Return the actor's rights on each group of the Brain, by the group's id."""
    rights = defaultdict(list)
    for right in ToolRight:
        for group in groups_with(actor, right):
            rights[group.pk].append(right)
    return rights


def _granted(user: User, right: ToolRight, groups: QuerySet[ToolGroup]) -> QuerySet[ToolGroup]:
    """Narrow `groups` to those on which the user holds `right`, directly or through a team.

    A superuser has Manage and Share everywhere, so that no group is left unmanaged, but never
    Use without a grant.
    """
    if not user.is_active:  # Guardian's shortcut does not check this.
        return groups.none()
    inherits = right != ToolRight.USE
    return get_objects_for_user(
        user, right.codename, groups, with_superuser=inherits, accept_global_perms=False
    )


def missing_right_message(right: ToolRight, group: ToolGroup) -> str:
    return f"This needs {right.label} on the tool group {group}. Ask someone who has Share on it."


def require_right(actor: Actor, right: ToolRight, group: ToolGroup) -> None:
    if not has_right(actor.user, right, group.pk):
        raise Forbidden(missing_right_message(right, group))


def access_group(actor: Actor, name: str, right: ToolRight) -> ToolGroup:
    group = actor.brain.tool_groups.filter(name=name).first()
    if group is None:
        raise NotFound(f"There is no tool group '{name}' in this Brain. group.list shows them.")
    require_right(actor, right, group)
    return group


def find_connection(actor: Actor, name: str) -> Connection:
    """Return a connection of the Brain, without checking any right on its group."""
    if connection := actor.brain.connections.select_related("group").filter(name=name).first():
        return connection
    raise NotFound(f"There is no connection '{name}' in this Brain. mcp.profiles shows yours.")


def access_managed_connection(actor: Actor, name: str) -> Connection:
    connection = find_connection(actor, name)
    require_right(actor, ToolRight.MANAGE, connection.group)
    return connection


def own_calls(actor: Actor) -> QuerySet[Call]:
    return actor.brain.calls.filter(user=actor.user)


def visible_calls(actor: Actor) -> QuerySet[Call]:
    """Return the calls in the actor's log. Fewer people may read their arguments and results."""
    if actor.can_manage:
        return actor.brain.calls.all()
    managed = Q(connection__group__in=groups_with(actor, ToolRight.MANAGE))
    return actor.brain.calls.filter(managed | Q(user=actor.user))


def access_call(calls: QuerySet[Call], call_id: UUID) -> Call:
    if call := calls.filter(pk=call_id).first():
        return call
    raise NotFound("You have no such call in this Brain. Pass the `id` that mcp.call gave.")


def visible_runners(actor: Actor) -> QuerySet[Runner]:
    runners = actor.brain.runners.select_related("device__user")
    return runners if actor.can_manage else runners.filter(~Q(name="") | Q(device__user=actor.user))
