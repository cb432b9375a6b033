"""Who may see and do what with tools.

Every member sees which groups and connections exist. Anything else needs a right on the group.
"""

from collections import defaultdict
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from brains.access import visible_brains
from brains.core.actors import Actor
from brains.core.errors import Forbidden, NotFound
from tools.models import (
    ArgumentRule,
    Call,
    Connection,
    Runner,
    State,
    TeamGrant,
    Tool,
    ToolGroup,
    ToolRight,
    UserGrant,
)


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
    if not user.is_active:
        return groups.none()
    if user.is_superuser and right != ToolRight.USE:
        return groups
    # Guardian's shortcuts know nothing of expiry.
    is_live = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    held = is_live & Q(permission__codename=right.codename)
    own = UserGrant.objects.filter(held, user=user).values("content_object")
    through_teams = TeamGrant.objects.filter(held, group__user=user).values("content_object")
    return groups.filter(Q(pk__in=own) | Q(pk__in=through_teams))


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
    raise no_such_connection(name)


def no_such_connection(name: str) -> NotFound:
    return NotFound(f"There is no connection '{name}' in this Brain. mcp.profiles shows yours.")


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


def calls_awaiting(user: User) -> QuerySet[Call]:
    """Return the calls that wait for an approval which the user may give, in any Brain."""
    tool = Tool.objects.filter(connection=OuterRef("connection"), name=OuterRef("tool"))
    as_caller = Q(Exists(tool.filter(approval=Tool.Approval.CALLER)), user=user)
    as_manager = Q(connection__group__in=_granted(user, ToolRight.MANAGE, ToolGroup.objects.all()))
    # `finished_at` adds nothing but the use of an index.
    waits = Q(state=State.AWAITING_APPROVAL, finished_at=None, due_at__gt=timezone.now())
    return Call.objects.filter(waits, as_caller | as_manager, brain__in=visible_brains(user))


def access_call(calls: QuerySet[Call], call_id: UUID) -> Call:
    if call := calls.filter(pk=call_id).first():
        return call
    raise NotFound("You have no such call in this Brain. Pass the `id` that mcp.call gave.")


def visible_runners(actor: Actor) -> QuerySet[Runner]:
    runners = actor.brain.runners.select_related("device__user")
    return runners if actor.can_manage else runners.filter(~Q(name="") | Q(device__user=actor.user))


def visible_rules(actor: Actor) -> QuerySet[ArgumentRule]:
    groups = groups_with(actor, ToolRight.USE) | groups_with(actor, ToolRight.MANAGE)
    return ArgumentRule.objects.filter(connection__group__in=groups).select_related("connection")
