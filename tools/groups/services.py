"""List, create, change and delete tool groups, and grant rights on them."""

from typing import Any

from django.contrib.auth.models import Group, User
from django.db.models import prefetch_related_objects
from guardian.shortcuts import assign_perm, remove_perm

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, StateConflict
from brains.core.schemas import Input
from brains.models import Brain
from brains.services.members import find_holder, holder_id_field, is_or_includes
from tools.access import access_group, rights_by_group
from tools.calls.lifecycle import refuse_disallowed_calls
from tools.connections.accounts import end_accounts_in
from tools.groups import schemas
from tools.models import Call, TeamGrant, ToolGroup, ToolRight, UserGrant

_GRANT_RELATIONS = (
    *("user_grants__user", "user_grants__permission"),
    *("team_grants__group", "team_grants__permission"),
)


def list_groups(actor: Actor, payload: Input) -> schemas.GroupsOutput:
    rights = rights_by_group(actor)
    groups = actor.brain.tool_groups.prefetch_related("connections", *_GRANT_RELATIONS)
    return schemas.GroupsOutput(items=[_describe(group, rights[group.pk]) for group in groups])


def create_group(actor: Actor, payload: schemas.SetGroupInput) -> schemas.GroupOutput:
    advisory_lock(Lock.TOOLS, actor.brain.pk)
    if actor.brain.tool_groups.filter(name=payload.group).exists():
        raise StateConflict(
            f"There is a tool group called {payload.group} already. Choose another name."
        )
    group = add_group(actor, payload.group, payload.environment or "", bool(payload.keeps_evidence))
    return _describe(group, rights_by_group(actor)[group.pk])


def add_group(actor: Actor, name: str, environment: str, keeps_evidence: bool = False) -> ToolGroup:
    """Create a group, and give the actor Manage and Share on it, but not Use."""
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
    refuse_disallowed_calls(Call.objects.filter(connection__group=group))
    return _describe(group, rights_by_group(actor)[group.pk])


def delete_group(actor: Actor, payload: schemas.GroupInput) -> schemas.GroupOutput:
    advisory_lock(Lock.TOOLS, actor.brain.pk)
    group = access_group(actor, payload.group, ToolRight.MANAGE)
    described = _describe(group, rights_by_group(actor)[group.pk])
    if described.connections:
        raise StateConflict(
            f"It still holds {', '.join(described.connections)}. Remove them first."
        )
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
    row: Any = assign_perm(payload.right.codename, holder, group)
    if to_self:
        row.self_granted = True
        row.save(update_fields=["self_granted"])
    naming = holder_id_field(holder)
    audit.record(actor, "group.grant", group, right=payload.right, self_granted=to_self, **naming)
    return schemas.GrantsOutput(items=_grants_on(group))


def revoke(actor: Actor, payload: schemas.GrantInput) -> schemas.GrantsOutput:
    group, holder = access_group(actor, payload.group, ToolRight.SHARE), find_holder(payload)
    remove_perm(payload.right.codename, holder, group)
    audit.record(actor, "group.revoke", group, right=payload.right, **holder_id_field(holder))
    end_accounts_in(actor.user, holder, actor.brain)
    refuse_disallowed_calls(Call.objects.filter(connection__group=group))
    return schemas.GrantsOutput(items=_grants_on(group))


def end_rights(by: User | None, holder: User | Group, brain: Brain) -> None:
    """Take away every tool right of a user or a team that has left the Brain."""
    held = UserGrant.objects if isinstance(holder, User) else TeamGrant.objects
    naming = holder_id_field(holder)
    for row in held.filter(content_object__brain=brain, **naming):
        audit.record_by(by, "group.revoke", row.content_object, right=row.right, **naming)
        row.delete()
    refuse_disallowed_calls(brain.calls.all())


def _describe(group: ToolGroup, rights: list[ToolRight]) -> schemas.GroupOutput:
    return schemas.GroupOutput(
        name=group.name,
        environment=group.environment or None,
        keeps_evidence=group.keeps_evidence,
        connections=[connection.name for connection in group.connections.all()],
        rights=rights,
        grants=_grants_on(group),
    )


def _grants_on(group: ToolGroup) -> list[schemas.Grant]:
    prefetch_related_objects([group], *_GRANT_RELATIONS)
    rows = [*group.user_grants.all(), *group.team_grants.all()]
    grants = map(schemas.Grant.model_validate, rows)
    return sorted(grants, key=lambda grant: (grant.team or "", grant.user or "", grant.right))
