"""List, create, change and delete tool groups, and grant rights on them."""

from typing import Any, NamedTuple

from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import Q, prefetch_related_objects
from django.utils import timezone
from guardian.shortcuts import assign_perm, remove_perm

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, StateConflict, invalid_argument
from brains.core.schemas import Input
from brains.models import Brain, GroupRole, UserRole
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
_NOBODY_SHARES = "No member has Share on this group, so only a superuser can change its grants."


class _Members(NamedTuple):
    """The names of the users who have a role in a Brain, and of the teams that they are in."""

    users: set[str]
    teams: set[str]

    def include(self, grant: schemas.Grant) -> bool:
        return grant.user in self.users if grant.user else grant.team in self.teams


def list_groups(actor: Actor, payload: Input) -> schemas.GroupsOutput:
    rights, members = rights_by_group(actor), _members_of(actor.brain)
    groups = actor.brain.tool_groups.prefetch_related("connections", *_GRANT_RELATIONS)
    described = [_describe(group, rights[group.pk], members) for group in groups]
    return schemas.GroupsOutput(items=described)


def create_group(actor: Actor, payload: schemas.SetGroupInput) -> schemas.GroupOutput:
    advisory_lock(Lock.TOOLS, actor.brain.pk)
    if actor.brain.tool_groups.filter(name=payload.group).exists():
        raise StateConflict(
            f"There is a tool group called {payload.group} already. Choose another name."
        )
    group = add_group(actor, payload.group, payload.environment or "", bool(payload.keeps_evidence))
    return _describe_for(actor, group)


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
    return _describe_for(actor, group)


def delete_group(actor: Actor, payload: schemas.GroupInput) -> schemas.GroupOutput:
    advisory_lock(Lock.TOOLS, actor.brain.pk)
    group = access_group(actor, payload.group, ToolRight.MANAGE)
    described = _describe_for(actor, group)
    if described.connections:
        raise StateConflict(
            f"It still holds {', '.join(described.connections)}. Remove them first."
        )
    audit.record(actor, "group.delete", group)
    group.delete()
    return described


def grant(actor: Actor, payload: schemas.GrantInput) -> schemas.GrantsOutput:
    """Give a right. Giving it again replaces its expiry."""
    group, holder = access_group(actor, payload.group, ToolRight.SHARE), find_holder(payload)
    if actor.brain.is_personal and holder != actor.user:
        raise Forbidden(
            "A personal Brain's tools cannot be shared. Connect them in a team's Brain."
        )
    if payload.expires_at and payload.right != ToolRight.USE:
        raise invalid_argument(
            "expires_at", "Only Use can expire. Leave it out for Manage and Share."
        )
    if payload.expires_at and payload.expires_at <= timezone.now():
        raise invalid_argument(
            "expires_at", "That time has passed. Give a later one, or revoke the right."
        )
    to_self = is_or_includes(holder, actor.user)
    row: Any = assign_perm(payload.right.codename, holder, group)
    row.self_granted |= to_self
    row.expires_at = payload.expires_at
    row.save(update_fields=["self_granted", "expires_at"])
    details: dict[str, audit.Detail] = {"self_granted": to_self, **holder_id_field(holder)}
    if payload.expires_at:
        details["expires_at"] = payload.expires_at.isoformat()
    audit.record(actor, "group.grant", group, right=payload.right, **details)
    return _grants_and_warnings(actor, group)


def revoke(actor: Actor, payload: schemas.RevokeInput) -> schemas.GrantsOutput:
    group, holder = access_group(actor, payload.group, ToolRight.SHARE), find_holder(payload)
    remove_perm(payload.right.codename, holder, group)
    audit.record(actor, "group.revoke", group, right=payload.right, **holder_id_field(holder))
    end_accounts_in(actor.user, holder, actor.brain)
    refuse_disallowed_calls(Call.objects.filter(connection__group=group))
    return _grants_and_warnings(actor, group)


def end_rights(by: User | None, holder: User | Group, brain: Brain) -> None:
    """Take away every tool right of a user or a team that has left the Brain."""
    held = UserGrant.objects if isinstance(holder, User) else TeamGrant.objects
    naming = holder_id_field(holder)
    for row in held.filter(content_object__brain=brain, **naming):
        audit.record_by(by, "group.revoke", row.content_object, right=row.right, **naming)
        row.delete()
    refuse_disallowed_calls(brain.calls.all())


@transaction.atomic
def remove_expired_grants() -> None:
    """Delete the grants that have expired, and refuse the calls that waited on them.

    They have given no right since the moment of their expiry. This records it in the audit log.
    """
    groups = set()
    for held in (UserGrant.objects, TeamGrant.objects):
        for row in held.filter(expires_at__lte=timezone.now()).select_for_update():
            group, holder = row.content_object, row.holder
            naming = holder_id_field(holder)
            audit.record_by(None, "group.revoke", group, right=row.right, expired=True, **naming)
            row.delete()
            groups.add(group)
    refuse_disallowed_calls(Call.objects.filter(connection__group__in=groups))


def _describe_for(actor: Actor, group: ToolGroup) -> schemas.GroupOutput:
    return _describe(group, rights_by_group(actor)[group.pk], _members_of(actor.brain))


def _describe(group: ToolGroup, rights: list[ToolRight], members: _Members) -> schemas.GroupOutput:
    grants = _grants_on(group)
    return schemas.GroupOutput(
        name=group.name,
        environment=group.environment or None,
        keeps_evidence=group.keeps_evidence,
        connections=[connection.name for connection in group.connections.all()],
        rights=rights,
        grants=grants,
        warnings=_warnings_about(grants, members),
    )


def _grants_and_warnings(actor: Actor, group: ToolGroup) -> schemas.GrantsOutput:
    grants = _grants_on(group)
    warnings = _warnings_about(grants, _members_of(actor.brain))
    return schemas.GrantsOutput(items=grants, warnings=warnings)


def _warnings_about(grants: list[schemas.Grant], members: _Members) -> list[str]:
    outsiders = dict.fromkeys(
        f"{grant.user} is not" if grant.user else f"Nobody in the team {grant.team} is"
        for grant in grants
        if not members.include(grant)
    )
    warnings = [
        f"{who} a member of this Brain, so their rights here do nothing until a manager adds them."
        for who in outsiders
    ]
    if not any(grant.right == ToolRight.SHARE and members.include(grant) for grant in grants):
        warnings.append(_NOBODY_SHARES)
    return warnings


def _members_of(brain: Brain) -> _Members:
    has_role = Q(pk__in=UserRole.objects.filter(content_object=brain).values("user"))
    teams = GroupRole.objects.filter(content_object=brain).values("group")
    has_role |= Q(pk__in=User.objects.filter(groups__in=teams)) | Q(is_superuser=True)
    members = User.objects.filter(Q(pk=brain.owner_id) | has_role, is_active=True)
    rows = members.values_list("username", "groups__name")
    return _Members({user for user, _ in rows}, {team for _, team in rows if team})


def _grants_on(group: ToolGroup) -> list[schemas.Grant]:
    prefetch_related_objects([group], *_GRANT_RELATIONS)
    rows = [*group.user_grants.all(), *group.team_grants.all()]
    grants = [schemas.Grant.model_validate(row) for row in rows if not row.has_expired]
    return sorted(grants, key=lambda grant: (grant.team or "", grant.user or "", grant.right))
