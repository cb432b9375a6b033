"""Makes rows of an export's records, with the ids and names that they stand for here.

Rows are inserted in bulk, but a refusal still names the line that caused it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar
from uuid import UUID, uuid4, uuid5

from django.contrib.auth.models import User
from django.db import IntegrityError, OperationalError, transaction
from django.db.models import CharField, Model
from psycopg.errors import ProgramLimitExceeded, UniqueViolation

from brains.models import Repository
from config.exports import records
from config.exports.reading import Export, Place, RecordT
from config.exports.records import Part
from memory.models import Claim, Comment, Page, Proposal, Source, Tree
from skills.models import Skill

RowT = TypeVar("RowT", bound=Model)
KeyT = TypeVar("KeyT")
ValueT = TypeVar("ValueT")

_MODELS: dict[Any, type[Model]] = {
    records.Tree: Tree,
    records.Source: Source,
    records.Claim: Claim,
    records.Page: Page,
    records.Comment: Comment,
    records.Proposal: Proposal,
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


def row_of(model: type[RowT], part: Part, /, **given: Any) -> RowT:
    """Make a row of a record. Plain columns that are not given come from fields of their name."""
    copied = _plain_columns(model) & type(part).model_fields.keys()
    return model(**{name: getattr(part, name) for name in copied} | given)


def check_lengths(place: Place, row: Model) -> None:
    for name, limit in _limits(type(row)):
        if len(getattr(row, name)) > limit:
            raise place.error(f"{name}: It is longer than {limit} characters.")


class Rows:
    """Collects rows, and saves them model by model, in the order in which each first came."""

    def __init__(self) -> None:
        self._waiting: dict[type[Model], list[tuple[Place, Model]]] = defaultdict(list)

    def add(self, place: Place, row: RowT) -> RowT:
        check_lengths(place, row)
        self._waiting[type(row)].append((place, row))
        return row

    def in_batches(self, export: Export, kind: type[RecordT]) -> Iterator[tuple[Place, RecordT]]:
        """Yield the records of a kind, and save the rows that were added after each batch."""
        for batch in export.batches(kind):
            yield from batch
            self.save()

    def save(self) -> None:
        for placed in self._waiting.values():
            _insert_or_bisect(placed)
        self._waiting.clear()


def _insert_or_bisect(placed: Sequence[tuple[Place, Model]]) -> None:
    """Insert rows. If a row is refused, halve them until its line is found."""
    try:
        _insert([row for _, row in placed])
    except (IntegrityError, OperationalError) as error:
        cause = error.__cause__
        if not isinstance(cause, UniqueViolation | ProgramLimitExceeded):
            raise
        if len(placed) > 1:
            _insert_or_bisect(placed[: len(placed) // 2])
            _insert_or_bisect(placed[len(placed) // 2 :])
            return
        place, row = placed[0]
        if isinstance(cause, ProgramLimitExceeded):
            raise place.error("It holds a name or a word that is too long to index.") from None
        raise place.error(
            f"It repeats an earlier {row._meta.verbose_name} ({cause.diag.constraint_name})."
        ) from None


@transaction.atomic
def _insert(rows: Sequence[Model]) -> None:
    manager = type(rows[0])._base_manager
    # Django stamps a new row with the present, whatever time it was given.
    times = [getattr(row, "created_at", None) for row in rows]
    manager.bulk_create(rows, batch_size=1000)
    restamped = []
    for row, time in zip(rows, times, strict=True):
        if time and time != row.created_at:  # type: ignore[attr-defined]
            row.created_at = time  # type: ignore[attr-defined]
            restamped.append(row)
    if restamped:
        manager.bulk_update(restamped, ["created_at"], batch_size=250)


@cache
def _plain_columns(model: type[Model]) -> frozenset[str]:
    return frozenset(f.name for f in model._meta.fields if not (f.is_relation or f.primary_key))


@cache
def _limits(model: type[Model]) -> list[tuple[str, int]]:
    texts = (field for field in model._meta.fields if isinstance(field, CharField))
    return [(field.name, field.max_length) for field in texts if field.max_length]
