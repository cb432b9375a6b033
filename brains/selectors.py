from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone

from brains import schemas
from brains.access import own_tasks, visible_invitations, visible_tokens
from brains.core.actors import Actor
from brains.core.schemas import Input
from brains.models import Brain, Invitation, Repository, Role, Task, TaskScope, Token
from recollect_client._shared.remotes import normalise_remote

_OPEN_TASKS_SHOWN = 20
_LISTED_AFTER_EXPIRY = timedelta(days=7)


def describe_brain(brain: Brain) -> schemas.BrainOutput:
    return schemas.BrainOutput(slug=brain.slug, name=brain.name, description=brain.description)


def describe_scope(scope: TaskScope) -> schemas.ScopeOutput:
    return schemas.ScopeOutput(
        number=scope.number, repositories=scope.repositories, environment=scope.environment or None
    )


def describe_task(task: Task, scope: TaskScope) -> schemas.TaskOutput:
    return schemas.TaskOutput(
        id=task.pk,
        title=task.title,
        open=task.closed_at is None,
        scope=describe_scope(scope),
        created_at=task.created_at,
    )


def describe_token(token: Token) -> schemas.TokenOutput:
    return schemas.TokenOutput(
        id=token.pk,
        kind=Token.Kind(token.kind),
        user=token.user.username,
        device=token.device.name,
        device_id=token.device_id,
        read_only=token.read_only,
        reaches_personal_brain=token.reaches_personal_brain,
        created_at=token.created_at,
        last_used_at=token.last_used_at,
        revoked_at=token.revoked_at,
    )


def list_workspace(actor: Actor, payload: Input) -> schemas.WorkspaceOutput:
    tasks = own_tasks(actor).filter(closed_at=None).prefetch_related("scopes")
    return schemas.WorkspaceOutput(
        brain=describe_brain(actor.brain),
        user=actor.user.username,
        role=actor.role,
        repositories=list(actor.brain.repositories.values_list("key", flat=True)),
        tasks=[
            describe_task(task, list(task.scopes.all())[-1])
            for task in tasks.order_by("-created_at")[:_OPEN_TASKS_SHOWN]
        ],
    )


def inspect_task(actor: Actor, payload: schemas.InspectTaskInput) -> schemas.TaskDetailOutput:
    assert actor.task_scope is not None
    task = actor.task_scope.task
    return schemas.TaskDetailOutput(
        **dict(describe_task(task, actor.task_scope)),
        scopes=[describe_scope(scope) for scope in task.scopes.all()],
    )


def list_members(actor: Actor, payload: Input) -> schemas.MembersOutput:
    users = actor.brain.user_roles.values_list("user__username", "permission__codename")
    teams = actor.brain.group_roles.values_list("group__name", "permission__codename")
    return schemas.MembersOutput(
        items=[
            *(
                schemas.Member(user=name, role=Role.from_codename(held))
                for name, held in sorted(users)
            ),
            *(
                schemas.Member(team=name, role=Role.from_codename(held))
                for name, held in sorted(teams)
            ),
        ]
    )


def other_ways_in(brain: Brain, user: User) -> list[str]:
    """Say what gives the user access besides a role of their own."""
    teams = brain.group_roles.filter(group__user=user).order_by("group__name")
    return ["as a superuser"] * user.is_superuser + [
        f"as a {Role.from_codename(held).value}, through the team {team}"
        for team, held in teams.values_list("group__name", "permission__codename")
    ]


def list_tokens(actor: Actor, payload: Input) -> schemas.TokensOutput:
    tokens = visible_tokens(actor).select_related("user", "device").order_by("-created_at")
    return schemas.TokensOutput(items=[describe_token(token) for token in tokens])


def describe_invitation(invitation: Invitation) -> schemas.InvitationOutput:
    return schemas.InvitationOutput(
        id=invitation.pk,
        role=Role(invitation.role),
        label=invitation.label,
        state=invitation.state,
        created_by=invitation.created_by.username,
        created_at=invitation.created_at,
        expires_at=invitation.expires_at,
        accepted_by=invitation.accepted_by.username if invitation.accepted_by else None,
    )


def list_invitations(actor: Actor, payload: Input) -> schemas.InvitationsOutput:
    recent = visible_invitations(actor).filter(expires_at__gt=timezone.now() - _LISTED_AFTER_EXPIRY)
    return schemas.InvitationsOutput(items=[describe_invitation(row) for row in recent])


def list_repositories(actor: Actor, payload: Input) -> schemas.RepositoriesOutput:
    repositories = list(actor.brain.repositories.order_by("pk").prefetch_related("aliases"))
    signs = {repository: _signs_of(repository) for repository in repositories}
    return schemas.RepositoriesOutput(
        items=[
            schemas.RepositoryOutput(
                key=repository.key,
                aliases=sorted(alias.key for alias in repository.aliases.all()),
                look_alikes=[
                    other.key
                    for other in repositories
                    if other != repository
                    and not (other if other.pk > repository.pk else repository).is_distinct
                    and (signs[other] & signs[repository] or _abbreviates(other, repository))
                ],
                created_at=repository.created_at,
            )
            for repository in repositories
        ],
        url=settings.PUBLIC_URL + reverse("repositories", args=[actor.brain.slug]),
    )


def _signs_of(repository: Repository) -> set[str]:
    """Return what two repositories may share if they are one: a first commit, an owner and name."""
    return {repository.root_commit, normalise_remote(repository.key).partition("/")[2]} - {""}


def _abbreviates(one: Repository, other: Repository) -> bool:
    short, long = sorted((one.key.casefold(), other.key.casefold()), key=len)
    return long.endswith(f"/{short}")
