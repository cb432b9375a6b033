from django.db.models import QuerySet

from brains.actors import Actor
from brains.shapes import Input
from tools.access import Rights, rights_of
from tools.groups import schemas
from tools.models import ToolGroup, ToolRight


def list_groups(actor: Actor, payload: Input) -> schemas.GroupsOutput:
    rights = rights_of(actor)
    return schemas.GroupsOutput(items=[_describe(group, rights) for group in _in_detail(actor)])


def describe_group(actor: Actor, group: ToolGroup) -> schemas.GroupOutput:
    return _describe(_in_detail(actor).get(pk=group.pk), rights_of(actor))


def _in_detail(actor: Actor) -> QuerySet[ToolGroup]:
    return actor.brain.tool_groups.prefetch_related(
        "connections",
        "user_grants__user",
        "user_grants__permission",
        "team_grants__group",
        "team_grants__permission",
    )


def _describe(group: ToolGroup, rights: Rights) -> schemas.GroupOutput:
    held = [
        *((grant, grant.user.username, None) for grant in group.user_grants.all()),
        *((grant, None, grant.group.name) for grant in group.team_grants.all()),
    ]
    grants = [
        schemas.Grant(
            user=user,
            team=team,
            right=ToolRight.from_codename(grant.permission.codename),
            self_granted=grant.self_granted,
        )
        for grant, user, team in held
    ]
    return schemas.GroupOutput(
        name=group.name,
        environment=group.environment or None,
        keeps_evidence=group.keeps_evidence,
        connections=[connection.name for connection in group.connections.all()],
        rights=rights.on(group.pk),
        grants=sorted(grants, key=lambda grant: (grant.team or "", grant.user or "", grant.right)),
    )
