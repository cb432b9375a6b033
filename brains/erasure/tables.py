"""What becomes of each text column: whose it is, and whether it is erased and exported.

Each app declares its tables in a `columns.py` that settings list. A system check refuses a
column that none declares, so a new one cannot escape erasure by being forgotten.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core import checks
from django.db.models import CharField, JSONField, Model, Q, QuerySet, TextField
from django.utils.module_loading import import_string

from brains.core.actors import Actor
from brains.models import Brain

_LIBRARIES = ("django", "allauth", "guardian", "rest_framework")


class Erasing(Enum):
    """What happens to a row that holds an erased string."""

    REDACT = auto()  # The string becomes a mark.
    DELETE = auto()  # The row goes, since the text is its key.
    MASK = auto()  # The text is a glob that keeps files out, and must go on matching them.
    BY_ITS_APP = auto()


@dataclass(frozen=True)
class Table:
    """A model's text columns. `erased`, `derived` and `kept` name each once, with spaces."""

    model: type[Model]
    # The lookup from a row to its Brain. None for the installation's own tables.
    brain: str | None
    # What people and agents write.
    erased: str = ""
    # Made again from erased columns.
    derived: str = ""
    # Codes, ids, digests and what only an administrator sets.
    kept: str = ""
    exported: bool = False
    # Those that an export leaves out, although it has the table.
    unexported: str = ""
    erasing: Erasing = Erasing.REDACT
    # Where an erasure's answer counts its rows. Without this, they are neither counted nor shown.
    counted_as: str = ""
    # The attribute of a row that is counted and linked to in its place.
    shown_as: str = ""
    # Which of its rows a manager may read, if not all.
    readable: Callable[[Actor], Q] | None = None

    def rows_of(self, brain: Brain) -> QuerySet[Any]:
        assert self.brain is not None
        return self.model._base_manager.filter(**{self.brain: brain.pk})


@cache
def tables() -> dict[type[Model], Table]:
    declared = (table for path in settings.TEXT_COLUMNS for table in import_string(path))
    return {table.model: table for table in declared}


def erasable_tables() -> Iterator[Table]:
    return (table for table in tables().values() if table.erased)


def text_columns_of(model: type[Model]) -> list[str]:
    kinds = (CharField, TextField, JSONField)
    return [
        field.name
        for field in model._meta.concrete_fields
        if isinstance(field.base_field if isinstance(field, ArrayField) else field, kinds)
    ]


def check_text_columns(**_: Any) -> list[checks.Error]:
    errors = []
    for model in apps.get_models():
        if model.__module__.startswith(_LIBRARIES) or model._meta.proxy:
            continue
        table = tables().get(model) or Table(model, None)
        declared = f"{table.erased} {table.derived} {table.kept}".split()
        if sorted(declared) != sorted(stored := text_columns_of(model)):
            names = ", ".join(sorted(set(declared) ^ set(stored))) or "one that is named twice"
            message = f"Its text columns and their declaration differ in {names}."
            hint = "Name each once in its app's columns.py, as erased, derived or kept."
            errors.append(checks.Error(message, hint=hint, obj=model, id="brains.E001"))
    return errors
