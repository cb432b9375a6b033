"""Where knowledge applies: the task's scope, narrowed by a call's own arguments."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Q
from pydantic import Field

from brains.core.actors import Actor
from brains.core.errors import Forbidden, invalid_argument
from brains.core.schemas import Environment, Input, RepositoryKey
from brains.models import RepositoryAlias


class ScopedInput(Input):
    repository: RepositoryKey | None = Field(None, description="A git remote, in any form.")
    environment: Environment | None = Field(None, description="A label such as staging.")


@dataclass(frozen=True)
class Scope:
    """Repositories and an environment. An empty part means any when reading, all when writing."""

    repositories: tuple[str, ...] = ()
    environment: str = ""

    def as_filter(self, actor: Actor) -> Q:
        """Return a filter for rows whose `repository` and `environment` fall in this scope."""
        return applies_to(actor.readable_brain_ids, self.repositories, self.environment)

    def only_repository(self) -> str | None:
        if len(self.repositories) > 1:
            raise invalid_argument(
                "repository", "The task covers several repositories. Name one of them."
            )
        return next(iter(self.repositories), None)


def applies_to(brains: Iterable[int], repositories: Iterable[str], environment: str) -> Q:
    applies = Q()
    if repositories:
        aliases = RepositoryAlias.objects.filter(brain__in=brains)
        # A personal Brain may know the repository only by a name that the team's has for it.
        named = aliases.filter(key__in=repositories).values("repository")
        known = aliases.filter(key__in=aliases.filter(repository__in=named).values("key"))
        applies &= Q(repository=None) | Q(repository__in=known.values("repository"))
    if environment:
        applies &= Q(environment="") | Q(environment=environment)
    return applies


def scope_of_task(actor: Actor) -> Scope:
    if actor.task_scope is None:
        return Scope()
    return Scope(tuple(actor.task_scope.repositories), actor.task_scope.environment)


def scope_of_arguments(payload: ScopedInput) -> Scope:
    return Scope((payload.repository,) if payload.repository else (), payload.environment or "")


def resolve_scope(actor: Actor, payload: ScopedInput) -> Scope:
    """Return the task's scope as the arguments narrow it. Refuse arguments that lie outside it."""
    bounds, asked = scope_of_task(actor), scope_of_arguments(payload)
    remedy = "Change the scope with workspace.set_scope first."
    if payload.repository and not _covers(actor, bounds, payload.repository):
        raise Forbidden(f"That repository is outside the task's scope. {remedy}")
    if bounds.environment and asked.environment not in ("", bounds.environment):
        raise Forbidden(f"That environment is outside the task's scope. {remedy}")
    return Scope(asked.repositories or bounds.repositories, asked.environment or bounds.environment)


def _covers(actor: Actor, bounds: Scope, key: str) -> bool:
    """Return whether the scope holds the repository, under any of its aliases."""
    if not bounds.repositories or key in bounds.repositories:
        return True
    return RepositoryAlias.objects.filter(
        brain=actor.brain, key=key, repository__aliases__key__in=bounds.repositories
    ).exists()
