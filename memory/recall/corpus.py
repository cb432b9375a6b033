"""What one recall may search, and the way in which the channels run their SQL over it."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Q, QuerySet

from brains.actors import Actor
from brains.scopes import Scope
from memory.access import recallable_shelves
from memory.models import Entry

# Each statement has one good plan, which must hold right after an import too, when the planner's
# statistics are stale. Iterative scans keep a selective filter from emptying the vector index.
_SETTINGS = """
    SELECT set_config('jit', 'off', true), set_config('enable_seqscan', 'off', true),
        set_config('hnsw.iterative_scan', 'relaxed_order', true),
        set_config('hnsw.ef_search', '80', true);
"""


class ShelfFacts(NamedTuple):
    is_specific: bool
    in_session: bool


@dataclass(frozen=True)
class Corpus:
    shelves: dict[int, ShelfFacts]
    only: Q | None = None

    def narrowed(self, condition: Q) -> "Corpus":
        return replace(self, only=condition & self.only if self.only else condition)

    def entries(self) -> QuerySet[Entry]:
        return Entry.objects.filter(self.only or Q(), shelf__in=list(self.shelves))

    def holds(self, table: str, entry_column: str = "entry_id") -> str:
        """SQL that is true for a row of the index which belongs to this corpus."""
        on_shelves = f"{table}.shelf_id = ANY(%(shelves)s::bigint[])"
        if self.only is None or not self.shelves:
            return on_shelves
        return f"{on_shelves} AND {table}.{entry_column} IN ({self._entry_ids})"

    def fetch(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        with connection.cursor() as cursor:
            cursor.execute(_SETTINGS + statement, {"shelves": list(self.shelves), **parameters})
            cursor.nextset()
            return list(cursor.fetchall())

    @cached_property
    def _entry_ids(self) -> str:
        statement, parameters = self.entries().values("pk").query.sql_with_params()
        composed: str = connection.ops.compose_sql(statement, parameters)  # type: ignore[attr-defined]
        return composed.replace("%", "%%")


def open_corpus(
    actor: Actor, scope: Scope, *, as_of: datetime | None = None, sessions: bool = True
) -> Corpus:
    shelves = recallable_shelves(actor).filter(scope.as_filter(actor))
    rows = shelves.values_list("pk", "repository", "environment", "in_session", "superseded")
    corpus = Corpus(
        {
            pk: ShelfFacts(
                is_specific=bool(
                    (repository and scope.repositories) or (label and scope.environment)
                ),
                in_session=in_session,
            )
            for pk, repository, label, in_session, superseded in rows
            if (sessions or not in_session) and (as_of or not superseded)
        }
    )
    if as_of is None:
        return corpus
    return corpus.narrowed(Q(since__lte=as_of) & (Q(until=None) | Q(until__gt=as_of)))
