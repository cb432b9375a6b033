"""Reads of a Brain's workspace, members, tokens, invitations and repositories."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone

from brains import schemas
from brains.access import own_tasks, visible_invitations, visible_tokens
from brains.core.actors import Actor
from brains.core.schemas import Input
from brains.models import Brain, Repository, Role, Task, TaskScope
from brains.schemas import Member
from recollect_client._shared.remotes import normalise_remote

_OPEN_TASKS_SHOWN = 20
_LISTED_AFTER_EXPIRY = timedelta(days=7)


def list_workspace(actor: Actor, payload: Input) -> schemas.WorkspaceOutput:
    tasks = own_tasks(actor).filter(closed_at=None).prefetch_related("scopes")
    return schemas.WorkspaceOutput(
        brain=schemas.BrainOutput.model_validate(actor.brain),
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
        scopes=[schemas.ScopeOutput.model_validate(scope) for scope in task.scopes.all()],
    )


def describe_task(task: Task, scope: TaskScope) -> schemas.TaskOutput:
    return schemas.TaskOutput(
        id=task.pk,
        title=task.title,
        open=task.closed_at is None,
        scope=schemas.ScopeOutput.model_validate(scope),
        created_at=task.created_at,
    )


def list_members(actor: Actor, payload: Input) -> schemas.MembersOutput:
    users = actor.brain.user_roles.values_list("user__username", "permission__codename")
    teams = actor.brain.group_roles.values_list("group__name", "permission__codename")
    items = [Member(user=name, role=Role.from_codename(code)) for name, code in sorted(users)]
    items += [Member(team=name, role=Role.from_codename(code)) for name, code in sorted(teams)]
    return schemas.MembersOutput(items=items)


def indirect_access(brain: Brain, user: User) -> list[str]:
    """Return a phrase for each way that the user has access besides a role of their own."""
    teams = brain.group_roles.filter(group__user=user).order_by("group__name")
    return ["as a superuser"] * user.is_superuser + [
        f"as a {Role.from_codename(held).value}, through the team {team}"
        for team, held in teams.values_list("group__name", "permission__codename")
    ]


def list_tokens(actor: Actor, payload: Input) -> schemas.TokensOutput:
    tokens = visible_tokens(actor).select_related("user", "device").order_by("-created_at")
    return schemas.TokensOutput.model_validate({"items": list(tokens)})


def list_invitations(actor: Actor, payload: Input) -> schemas.InvitationsOutput:
    recent = visible_invitations(actor).filter(expires_at__gt=timezone.now() - _LISTED_AFTER_EXPIRY)
    return schemas.InvitationsOutput.model_validate({"items": list(recent)})


def list_repositories(actor: Actor, payload: Input) -> schemas.RepositoriesOutput:
    repositories = list(actor.brain.repositories.order_by("pk").prefetch_related("aliases"))
    # What two copies of a repository may share: the first commit, and owner/name.
    traits = {
        each: {each.root_commit, normalise_remote(each.key).partition("/")[2]} - {""}
        for each in repositories
    }

    def look_alike(one: Repository, other: Repository) -> bool:
        newer = one if one.pk > other.pk else other
        if one == other or newer.is_distinct:
            return False
        short, long = sorted((one.key.casefold(), other.key.casefold()), key=len)
        return bool(traits[one] & traits[other]) or long.endswith(f"/{short}")

    items = [
        schemas.RepositoryOutput(
            key=repository.key,
            aliases=sorted(alias.key for alias in repository.aliases.all()),
            look_alikes=[other.key for other in repositories if look_alike(repository, other)],
            created_at=repository.created_at,
        )
        for repository in repositories
    ]
    url = settings.PUBLIC_URL + reverse("repositories", args=[actor.brain.slug])
    return schemas.RepositoriesOutput(items=items, url=url)
