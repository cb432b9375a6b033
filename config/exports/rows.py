"""Inserts an import's rows in bulk, so that a refusal still names the line that caused it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import IntegrityError, OperationalError, transaction
from django.db.models import CharField, Model
from psycopg.errors import ProgramLimitExceeded, UniqueViolation

from config.exports.reading import Place
from config.exports.records import Part

RowT = TypeVar("RowT", bound=Model)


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
