from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from guardian.shortcuts import assign_perm, remove_perm

from brains import audit
from brains.core.actors import Actor
from brains.core.database import advisory_lock
from brains.core.errors import Conflict, Forbidden
from brains.core.schemas import Input
from brains.models import Brain
from brains.services.members import audit_naming, find_holder, is_or_includes
from tools.access import Rights, access_group, rights_of
from tools.calls.lifecycle import refuse_what_may_not_run
from tools.groups import schemas
from tools.models import Call, TeamGrant, ToolGroup, ToolRight, UserGrant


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


def create_group(actor: Actor, payload: schemas.SetGroupInput) -> schemas.GroupOutput:
    advisory_lock("tools", actor.brain.pk)
    if actor.brain.tool_groups.filter(name=payload.group).exists():
        raise Conflict(
            f"There is a tool group called {payload.group} already. Choose another name."
        )
    group = add_group(actor, payload.group, payload.environment or "", bool(payload.keeps_evidence))
    return describe_group(actor, group)


def add_group(actor: Actor, name: str, environment: str, keeps_evidence: bool = False) -> ToolGroup:
    group = actor.brain.tool_groups.create(
        name=name, environment=environment, keeps_evidence=keeps_evidence
    )
    audit.record(actor, "group.create", group, keeps_evidence=keeps_evidence)
    for right in (ToolRight.MANAGE, ToolRight.SHARE):
        assign_perm(right.codename, actor.user, group)
        audit.record(actor, "group.grant", group, right=right, user=actor.user.pk, as_creator=True)
    return group


def update_group(actor: Actor, payload: schemas.SetGroupInput) -> schemas.GroupOutput:
    group = access_group(actor, payload.group, ToolRight.MANAGE)
    if "environment" in payload.model_fields_set:
        group.environment = payload.environment or ""
    if payload.keeps_evidence is not None:
        group.keeps_evidence = payload.keeps_evidence
    group.save()
    limited = bool(group.environment)
    audit.record(actor, "group.update", group, limited=limited, keeps_evidence=group.keeps_evidence)
    refuse_what_may_not_run(Call.objects.filter(connection__group=group))
    return describe_group(actor, group)


def delete_group(actor: Actor, payload: schemas.GroupInput) -> schemas.GroupOutput:
    advisory_lock("tools", actor.brain.pk)
    group = access_group(actor, payload.group, ToolRight.MANAGE)
    described = describe_group(actor, group)
    if described.connections:
        raise Conflict(f"It still holds {', '.join(described.connections)}. Remove them first.")
    audit.record(actor, "group.delete", group)
    group.delete()
    return described


def grant(actor: Actor, payload: schemas.GrantInput) -> schemas.GrantsOutput:
    group, holder = access_group(actor, payload.group, ToolRight.SHARE), find_holder(payload)
    if actor.brain.is_personal and holder != actor.user:
        raise Forbidden(
            "A personal Brain's tools cannot be shared. Connect them in a team's Brain."
        )
    to_self = is_or_includes(holder, actor.user)
    assign_perm(payload.right.codename, holder, group)
    if to_self:
        grants = (
            group.user_grants.filter(user=holder)
            if isinstance(holder, User)
            else group.team_grants.filter(group=holder)
        )
        grants.filter(permission__codename=payload.right.codename).update(self_granted=True)
    audit.record(
        actor,
        "group.grant",
        group,
        right=payload.right,
        self_granted=to_self,
        **audit_naming(holder),
    )
    return schemas.GrantsOutput(items=describe_group(actor, group).grants)


def revoke(actor: Actor, payload: schemas.GrantInput) -> schemas.GrantsOutput:
    group, holder = access_group(actor, payload.group, ToolRight.SHARE), find_holder(payload)
    remove_perm(payload.right.codename, holder, group)
    audit.record(actor, "group.revoke", group, right=payload.right, **audit_naming(holder))
    refuse_what_may_not_run(Call.objects.filter(connection__group=group))
    return schemas.GrantsOutput(items=describe_group(actor, group).grants)


def end_rights(by: User | None, holder: User | Group, brain: Brain) -> None:
    """Take away every tool right of a user or a team that has left the Brain."""
    held = UserGrant.objects if isinstance(holder, User) else TeamGrant.objects
    for row in held.filter(content_object__brain=brain, **audit_naming(holder)):
        right = ToolRight.from_codename(row.permission.codename)
        audit.record_by(by, "group.revoke", row.content_object, right=right, **audit_naming(holder))
        row.delete()
    refuse_what_may_not_run(brain.calls.all())
