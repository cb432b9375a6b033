"""What the ids and names in an export stand for in this installation.

Inserting rows in bulk, so that a refusal still names the line that caused it.

Finding an account for each author in an export. None of them is given a role.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar
from uuid import UUID, uuid4, uuid5

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, OperationalError, transaction
from django.db.models import CharField, Model
from psycopg.errors import ProgramLimitExceeded, UniqueViolation

from brains import audit
from brains.core.errors import Invalid
from brains.models import Brain
from config.exports import records
from config.exports.reading import Export, Place
from config.exports.records import Part
from memory.access import is_shared_session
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

RowT = TypeVar("RowT", bound=Model)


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


def row_of(model: type[RowT], part: Part, /, **given: Any) -> RowT:
    """Columns that are not given come from the record's fields of the same name."""
    copied = _plain_columns(model) & type(part).model_fields.keys()
    return model(**{name: getattr(part, name) for name in copied} | given)


def check_lengths(place: Place, row: Model) -> None:
    for name, limit in _limits(type(row)):
        if len(getattr(row, name)) > limit:
            raise place.error(f"{name}: It is longer than {limit} characters.")


class Rows:
    """Saved model by model, in the order in which each was first added."""

    def __init__(self) -> None:
        self._waiting: dict[type[Model], list[tuple[Place, Model]]] = defaultdict(list)

    def add(self, place: Place, row: RowT) -> RowT:
        check_lengths(place, row)
        self._waiting[type(row)].append((place, row))
        return row

    def save(self) -> None:
        for placed in self._waiting.values():
            _insert_or_blame(placed)
        self._waiting.clear()


def _insert_or_blame(placed: Sequence[tuple[Place, Model]]) -> None:
    try:
        _insert([row for _, row in placed])
    except (IntegrityError, OperationalError) as error:
        cause = error.__cause__
        if not isinstance(cause, UniqueViolation | ProgramLimitExceeded):
            raise
        if len(placed) > 1:
            _insert_or_blame(placed[: len(placed) // 2])
            _insert_or_blame(placed[len(placed) // 2 :])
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


class Authors:
    def __init__(self, export: Export, renamed: Mapping[str, str], *, owner: User | None) -> None:
        """The one author of a personal Brain is its owner, whatever they were called."""
        self.accounts: dict[str, User] = {}
        self._made: set[User] = set()
        for place, person in export.records(records.Person):
            is_owner = owner and export.manifest.brain.is_personal
            username = renamed.get(person.username, str(owner) if is_owner else person.username)
            try:
                self.accounts[person.username] = _existing(username) or self._make(username)
            except ValidationError as error:
                raise place.error(
                    f"{username[:200]!r} cannot be a username here. {' '.join(error.messages)} "
                    "Choose another with --author."
                ) from None
        if unknown := renamed.keys() - self.accounts.keys():
            raise Invalid(f"--author: There is no {min(unknown)!r} in {records.Person.file}.")

    def report(self, brain: Brain) -> list[str]:
        return [
            f"Author {name!r}: {self._fate(user, brain)}." for name, user in self.accounts.items()
        ]

    def _fate(self, user: User, brain: Brain) -> str:
        if user in self._made:
            return f"a new account {user.username!r}, deactivated and without a password"
        fate = f"the existing account {user.username!r}"
        sessions = brain.sources.filter(author=user, kind=Source.Kind.SESSION)
        private = sessions.filter(session__expired_at=None).exclude(is_shared_session()).count()
        return f"{fate}, which now owns their private sessions ({private})" if private else fate

    def _make(self, username: str) -> User:
        user = User(username=username, is_active=False)
        user.set_unusable_password()
        user.full_clean()
        user.save()
        audit.record_by_server(None, "user.create", user)
        self._made.add(user)
        return user


def _existing(username: str) -> User | None:
    """Signing in ignores case, so a second account that differs only by it must not be made."""
    alike = User.objects.filter(username__iexact=username).order_by("pk")
    return alike.filter(username=username).first() or alike.first()
