"""Recognising a repository by any of its names, and merging or separating repositories."""

import re
from collections.abc import Sequence

from django.conf import settings
from django.utils.module_loading import import_string

from brains import audit, schemas
from brains.access import access_repository
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Invalid
from brains.core.sql import columns_of, fetch_prepared, instance_from
from brains.models import Brain, Repository, RepositoryAlias
from brains.selectors import list_repositories

_ROOT_COMMIT = "root:"
# Pointing a clone of one of these at a new remote starts a project, and renames nothing.
_TEMPLATE = re.compile(r"(?:template|starter|boilerplate|skeleton|scaffold)[^/]*$")

_BY_NAME = f"""
    SELECT alias.key, {columns_of(Repository, "repository")}
    FROM brains_repositoryalias alias
    JOIN brains_repository repository ON repository.id = alias.repository_id
    WHERE alias.brain_id = %s AND alias.key = ANY(%s::text[])
"""


def register_repository(
    brain: Brain, key: str | None, aliases: Sequence[str] = (), formerly: Sequence[str] = ()
) -> Repository | None:
    """Find or add the repository with this normalised key. No key means Brain-wide.

    `aliases` are a checkout's other names for it, and `formerly` those that it no longer has.
    """
    if not key:
        return None
    names, root = {key, *aliases}, _root_among([key, *aliases])
    known = _repositories_by_name(brain, list(names))
    if known.keys() == names and (known[key].root_commit or not root):
        return known[key]

    advisory_lock(Lock.REPOSITORIES, brain.pk)
    known = _repositories_by_name(brain, [*names, *formerly])
    repository = _recognise(known, key, aliases, formerly) or Repository(brain=brain, key=key)
    if key not in known and (repository.key in formerly or _is_root(repository.key)):
        repository.key = key
    repository.root_commit = repository.root_commit or root
    repository.save()
    RepositoryAlias.objects.bulk_create(
        RepositoryAlias(brain=brain, repository=repository, key=alias)
        for alias in names - known.keys()
    )
    return repository


def known_key(brain: Brain, key: str, aliases: Sequence[str], formerly: Sequence[str]) -> str:
    """Return a name by which the Brain knows the repository, or else `key`. Store nothing."""
    known = _repositories_by_name(brain, [key, *aliases, *formerly])
    repository = _recognise(known, key, aliases, formerly)
    return repository.key if repository and key not in known else key


def identify_repository(actor: Actor, payload: schemas.IdentifyInput) -> schemas.IdentifiedOutput:
    names = (payload.repository, payload.aliases, payload.formerly)
    if actor.can_contribute:
        register_repository(actor.brain, *names)
    return schemas.IdentifiedOutput(repository=known_key(actor.brain, *names))


def find_repositories(brain: Brain, keys: Sequence[str]) -> set[int]:
    """Return the ids of the Brain's repositories that have one of these names."""
    return {repository.pk for repository in _repositories_by_name(brain, keys).values()}


def merge_repositories(actor: Actor, payload: schemas.MergeInput) -> schemas.RepositoriesOutput:
    """Move one repository's rows and names to another. Each app moves its own rows."""
    advisory_lock(Lock.REPOSITORIES, actor.brain.pk)
    merged, kept = (access_repository(actor, key) for key in (payload.repository, payload.into))
    if merged == kept:
        raise Invalid("Those are two names of one repository already. Choose another.")
    for merger in settings.REPOSITORY_MERGERS:
        import_string(merger)(merged, kept)
    merged.aliases.update(repository=kept)
    kept.root_commit = kept.root_commit or merged.root_commit
    kept.save()
    audit.record(actor, "repository.merge", kept, merged=merged.pk)
    merged.delete()
    return list_repositories(actor, payload)


def keep_apart(actor: Actor, payload: schemas.RepositoryInput) -> schemas.RepositoriesOutput:
    """Stop offering to merge a repository. Given an alias, make that a repository of its own."""
    advisory_lock(Lock.REPOSITORIES, actor.brain.pk)
    repository = access_repository(actor, payload.repository)
    if repository.key != payload.repository:
        aliases = repository.aliases.filter(key=payload.repository)
        repository = Repository.objects.create(brain=actor.brain, key=payload.repository)
        aliases.update(repository=repository)
    repository.is_distinct = True
    repository.save()
    audit.record(actor, "repository.keep_apart", repository)
    return list_repositories(actor, payload)


def _repositories_by_name(brain: Brain, keys: Sequence[str]) -> dict[str, Repository]:
    rows = fetch_prepared(_BY_NAME, [brain.pk, list(keys)])
    return {key: instance_from(Repository, values) for key, *values in rows}


def _recognise(
    known: dict[str, Repository], key: str, aliases: Sequence[str], formerly: Sequence[str]
) -> Repository | None:
    """Return the known repository that a checkout's names stand for, if there is one.

    Forks and templates share root commits, so a root alone identifies only one with no remote.
    """
    root = _root_among(aliases)
    same = [known[name] for name in (key, *aliases) if name in known and not _is_root(name)]
    # Only its present key: a second project from the same origin is not the first one's rename.
    renamed = [
        each
        for name, each in known.items()
        if name in formerly
        and name == each.key
        and each.root_commit in ("", root)
        and not _TEMPLATE.search(name)
    ]
    unnamed = [each for name, each in known.items() if _is_root(each.key) or name == key]
    return next(iter([*same, *renamed, *unnamed]), None)


def _root_among(names: Sequence[str]) -> str:
    return next((name.removeprefix(_ROOT_COMMIT)[:64] for name in names if _is_root(name)), "")


def _is_root(name: str) -> bool:
    return name.startswith(_ROOT_COMMIT)
