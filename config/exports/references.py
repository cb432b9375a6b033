"""What the ids and names in an export stand for in this installation."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import Any, TypeVar
from uuid import UUID, uuid4, uuid5

from django.contrib.auth.models import User
from django.db.models import Model

from brains.models import Repository
from config.exports import records
from config.exports.reading import Export, Place
from config.exports.records import Part
from config.exports.rows import RowT, row_of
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
_KINDS = {model: kind for kind, model in _MODELS.items()}
_PAGE_REF = "page:"


def look_up(
    known: Mapping[KeyT, ValueT], key: KeyT, kind: type[records.Record], place: Place
) -> ValueT:
    """Return `known[key]`, or refuse the line that refers to a missing record."""
    if key not in known:
        raise place.error(f"It refers to {str(key)[:200]!r}, which is not in {kind.file}.")
    return known[key]


class References:
    """Maps the export's ids to ours. They are kept, so that links hold, unless any is in use."""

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
        """Return the id here for each id in the export."""
        return self._ids[kind]

    def id(self, kind: type[records.Record], old: UUID | None, place: Place) -> UUID | None:
        return look_up(self._ids[kind], old, kind, place) if old else None

    def user(self, username: str, place: Place) -> User:
        return look_up(self._people, username, records.Person, place)

    def row(self, model: type[RowT], part: Part, place: Place, /, **given: Any) -> RowT:
        """Make a row like `row_of`, with its id and its foreign keys of the same name mapped."""
        mapped: dict[str, Any] = {}
        for name, target in _references(model, type(part)):
            if (old := getattr(part, name)) is None:
                continue
            if target is User:
                mapped[name] = self.user(old, place)
            elif target is Repository:
                mapped[f"{name}_id"] = look_up(self.repositories, old, records.Repository, place)
            else:
                mapped["id" if name == "id" else f"{name}_id"] = self.id(_KINDS[target], old, place)
        return row_of(model, part, **mapped, **given)

    def ref(self, ref: str) -> str:
        """Map the page id in a `ref`, which is what ties a page's revisions together."""
        if not ref.startswith(_PAGE_REF):
            return ref
        try:
            return f"{_PAGE_REF}{self._ids[records.Page][UUID(ref.removeprefix(_PAGE_REF))]}"
        except (KeyError, ValueError):
            return ref


@cache
def _references(model: type[Model], kind: type[Part]) -> list[tuple[str, Any]]:
    """Return the fields of a record that name a row, each with that row's model."""
    targets = {f.name: model if f.name == "id" else f.related_model for f in model._meta.fields}
    known = {*_KINDS, User, Repository}
    return [(name, targets[name]) for name in kind.model_fields if targets.get(name) in known]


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
