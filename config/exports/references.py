"""What the ids and names in an export stand for in this installation."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar
from uuid import UUID, uuid4, uuid5

from django.contrib.auth.models import User
from django.db.models import Model

from config.exports import records
from config.exports.reading import Export, Place
from memory.models import Claim, Page, Source, Tree
from skills.models import Skill

KeyT = TypeVar("KeyT")
ValueT = TypeVar("ValueT")

_MODELS: dict[Any, type[Model]] = {
    records.Tree: Tree,
    records.Source: Source,
    records.Claim: Claim,
    records.Page: Page,
    records.Skill: Skill,
}
_PAGE_REF = "page:"


def look_up(
    known: Mapping[KeyT, ValueT], key: KeyT, kind: type[records.Record], place: Place
) -> ValueT:
    if key not in known:
        raise place.error(f"It refers to {str(key)[:200]!r}, which is not in {kind.file}.")
    return known[key]


class References:
    """Ids are kept, so that links hold. If any of them is in use here, all are replaced."""

    def __init__(self, export: Export, people: Mapping[str, User]) -> None:
        self._people = people
        self.repositories: dict[int, int] = {}
        self._ids = {kind: _ids_in(export, kind) for kind in _MODELS}
        self.keeps_ids = not any(_is_taken(_MODELS[k], iter(ids)) for k, ids in self._ids.items())
        if not self.keeps_ids:
            salt = uuid4()
            for ids in self._ids.values():
                ids.update({old: uuid5(salt, old.hex) for old in ids})

    def ids(self, kind: type[records.Record]) -> Mapping[UUID, UUID]:
        """From each id in the export to the one that it has here."""
        return self._ids[kind]

    def id(self, kind: type[records.Record], old: UUID | None, place: Place) -> UUID | None:
        return look_up(self._ids[kind], old, kind, place) if old else None

    def user(self, username: str, place: Place) -> User:
        return look_up(self._people, username, records.Person, place)

    def owner_and_scope(self, record: Any, place: Place) -> dict[str, Any]:
        repository = record.repository
        if repository is not None:
            repository = look_up(self.repositories, repository, records.Repository, place)
        return {"author": self.user(record.author, place), "repository_id": repository}

    def ref(self, ref: str) -> str:
        """A page's revisions are versions of one source because their `ref` holds its id."""
        if not ref.startswith(_PAGE_REF):
            return ref
        try:
            return f"{_PAGE_REF}{self._ids[records.Page][UUID(ref.removeprefix(_PAGE_REF))]}"
        except (KeyError, ValueError):
            return ref


def _ids_in(export: Export, kind: Any) -> dict[UUID, UUID]:
    ids = {}
    for place, record in export.records(kind):
        if record.id in ids:
            raise place.error(f"id: An earlier line has {record.id} too.")
        ids[record.id] = record.id
    return ids


def _is_taken(model: type[Model], ids: Iterator[UUID]) -> bool:
    while some := list(islice(ids, 5000)):
        if model._base_manager.filter(pk__in=some).exists():
            return True
    return False
