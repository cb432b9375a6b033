"""Members see which groups and connections there are. All else needs a right on the group."""

from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from brains.core.actors import Actor
from brains.core.errors import Forbidden, NotFound
from brains.core.prepared import Prepared, one
from brains.models import Brain
from tools.models import Call, Connection, Runner, TeamGrant, ToolGroup, ToolRight, UserGrant

_GRANTS = Prepared(
    UserGrant.objects.filter(content_object__brain=one("brain"), user=one("user"))
    .values_list("content_object", "permission__codename")
    .union(
        TeamGrant.objects.filter(
            content_object__brain=one("brain"), group__user=one("user")
        ).values_list("content_object", "permission__codename")
    )
)
_CONNECTION = Prepared(
    Connection.objects.select_related("group").filter(brain=one("brain"), name=one("name", "text"))
)


class Rights:
    """A user's rights on a Brain's tool groups, read from guardian's tables.

    Guardian's own checks pass a superuser for everything. That holds here for Manage and Share,
    so that no group is left without a keeper, but never for Use.
    """

    def __init__(self, user: User, brain: Brain) -> None:
        rows = _GRANTS.rows(brain=brain.pk, user=user.pk) if user.is_active else []
        self._held = {(group_id, ToolRight.from_codename(codename)) for group_id, codename in rows}
        self._is_superuser = user.is_active and user.is_superuser

    def has(self, right: ToolRight, group_id: int) -> bool:
        return (group_id, right) in self._held or (self._is_superuser and right != ToolRight.USE)

    def on(self, group_id: int) -> list[ToolRight]:
        return [right for right in ToolRight if self.has(right, group_id)]


def rights_of(actor: Actor) -> Rights:
    return Rights(actor.user, actor.brain)


def lacking(right: ToolRight, group: ToolGroup) -> str:
    return f"This needs {right.label} on the tool group {group}. Ask someone who has Share on it."


def require(actor: Actor, right: ToolRight, group: ToolGroup) -> None:
    if not rights_of(actor).has(right, group.pk):
        raise Forbidden(lacking(right, group))


def groups_with(actor: Actor, right: ToolRight) -> list[ToolGroup]:
    rights = rights_of(actor)
    return [group for group in actor.brain.tool_groups.all() if rights.has(right, group.pk)]


def access_group(actor: Actor, name: str, right: ToolRight) -> ToolGroup:
    group = actor.brain.tool_groups.filter(name=name).first()
    if group is None:
        raise NotFound(f"There is no tool group '{name}' in this Brain. group.list shows them.")
    require(actor, right, group)
    return group


def find_connection(actor: Actor, name: str) -> Connection:
    connection = _CONNECTION.first(brain=actor.brain.pk, name=name)
    if connection is None:
        raise NotFound(f"There is no connection '{name}' in this Brain. mcp.profiles shows yours.")
    connection.brain = actor.brain
    return connection


def access_connection(actor: Actor, name: str, right: ToolRight) -> Connection:
    connection = find_connection(actor, name)
    require(actor, right, connection.group)
    return connection


def own_calls(actor: Actor) -> QuerySet[Call]:
    return actor.brain.calls.filter(user=actor.user)


def visible_calls(actor: Actor) -> QuerySet[Call]:
    """For the log. Who sees a call's arguments and result is narrower."""
    if actor.can_manage:
        return actor.brain.calls.all()
    managed = Q(connection__group__in=groups_with(actor, ToolRight.MANAGE))
    return actor.brain.calls.filter(managed | Q(user=actor.user))


def access_call(calls: QuerySet[Call], call_id: UUID) -> Call:
    call = calls.filter(pk=call_id).first()
    if call is None:
        raise NotFound("You have no such call in this Brain. Pass the `id` that mcp.call gave.")
    return call


def visible_runners(actor: Actor) -> QuerySet[Runner]:
    runners = actor.brain.runners.select_related("device__user")
    return runners if actor.can_manage else runners.filter(~Q(name="") | Q(device__user=actor.user))
