from collections.abc import Sequence

from brains.locks import hold_until_commit
from brains.models import Brain, Repository, RepositoryAlias
from brains.prepared import Prepared, many, one

_ROOT_COMMIT = "root:"
_ALIASES = RepositoryAlias.objects.filter(brain=one("brain"), key__in=many("keys", "text"))
_NAMED = Prepared(_ALIASES.values_list("repository"))
_KNOWN = Prepared(_ALIASES.select_related("repository"))


def register_repository(
    brain: Brain, key: str | None, aliases: Sequence[str] = ()
) -> Repository | None:
    """Find or add the repository with this normalised key. No key means Brain-wide."""
    if not key:
        return None
    roots = [alias for alias in aliases if alias.startswith(_ROOT_COMMIT)]
    known = _known(brain, [key, *roots])
    if len(known) == len({key, *roots}):
        return known[key]

    hold_until_commit("repositories", brain.pk)
    known = _known(brain, [key, *roots])
    repository = known.get(key) or _adopt(known, key)
    repository = repository or Repository.objects.create(brain=brain, key=key)
    RepositoryAlias.objects.bulk_create(
        RepositoryAlias(brain=brain, repository=repository, key=alias)
        for alias in {key, *roots} - known.keys()
    )
    return repository


def find_repositories(brain: Brain, keys: Sequence[str]) -> set[int]:
    """The ids of those that the Brain already knows."""
    return {pk for (pk,) in _NAMED.rows(brain=brain.pk, keys=list(keys))} if keys else set()


def _known(brain: Brain, keys: Sequence[str]) -> dict[str, Repository]:
    aliases = _KNOWN.instances(brain=brain.pk, keys=list(keys))
    return {alias.key: alias.repository for alias in aliases}


def _adopt(known: dict[str, Repository], key: str) -> Repository | None:
    """Give a repository its first remote.

    Forks and templates share root commits, so one that already has a remote is never merged.
    """
    for repository in known.values():
        if repository.key.startswith(_ROOT_COMMIT):
            repository.key = key
            repository.save(update_fields=["key"])
            return repository
    return None
