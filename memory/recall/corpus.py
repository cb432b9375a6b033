"""What one recall may search, and the way in which the channels run their SQL over it."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import In

from brains.actors import Actor
from brains.prepared import Prepared, fetch, many, one
from brains.scopes import Scope, applies_to
from memory.access import shelves_visible_to
from memory.models import Claim, Entry, Shelf


class ShelfFacts(NamedTuple):
    is_specific: bool
    in_session: bool
    holds_claims: bool


@dataclass(frozen=True)
class Corpus:
    shelves: dict[int, ShelfFacts]
    only: Q | None = None
    only_claims: bool = False

    def narrowed(self, condition: Q) -> "Corpus":
        return replace(self, only=condition & self.only if self.only else condition)

    def claims_of(self, *kinds: str) -> "Corpus":
        # Not a join, which the planner would begin with all the claims while it thinks them few.
        kind = Subquery(Claim.objects.filter(pk=OuterRef("claim")).order_by().values("kind"))
        return replace(self.narrowed(Q(In(kind, kinds))), only_claims=True)

    def entries(self) -> QuerySet[Entry]:
        return Entry.objects.filter(self.only or Q(), shelf__in=self._searched)

    def holds(self, table: str) -> str:
        """SQL that is true for a row of the entries' table which belongs to this corpus."""
        return f"{self.on_shelves(table)} AND {self.admits(f'{table}.id')}"

    def holds_in_bulk(self, table: str) -> str:
        """The same for a row of an index, in a query that reads the whole corpus once."""
        admitted = f"{table}.entry_id IN ({self._admitted_ids})" if self.only else "true"
        return f"{self.on_shelves(table)} AND {admitted}"

    def on_shelves(self, table: str) -> str:
        return f"{table}.shelf_id = ANY(%(searched)s::bigint[])"

    def admits(self, entry_id: str) -> str:
        """Looks up that one entry. With old statistics, a join may read them all for each row."""
        if not self.only:
            return "true"
        return f"(SELECT true FROM ({self._admitted_ids}) AS kept (id) WHERE kept.id = {entry_id})"

    def fetch(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        shelves = {"shelves": list(self.shelves), "searched": self._searched}
        return fetch(statement, shelves | parameters)

    @cached_property
    def _searched(self) -> list[int]:
        """Terms are still weighed on all the shelves, so narrowing changes no score."""
        return [pk for pk, its in self.shelves.items() if its.holds_claims or not self.only_claims]

    @cached_property
    def _admitted_ids(self) -> str:
        admitted = Entry.objects.filter(self.only or Q()).values("pk")
        composed: str = connection.ops.compose_sql(*admitted.query.sql_with_params())  # type: ignore[attr-defined]
        return composed.replace("%", "%%")


def open_corpus(
    actor: Actor, scope: Scope, *, as_of: datetime | None = None, sessions: bool = True
) -> Corpus:
    rows = _shelves_in_scope(bool(scope.repositories), bool(scope.environment)).rows(
        user=actor.user.pk,
        brains=actor.readable_brain_ids,
        repositories=list(scope.repositories),
        environment=scope.environment,
    )
    corpus = Corpus(
        {
            pk: ShelfFacts(
                is_specific=bool(
                    (repository and scope.repositories) or (label and scope.environment)
                ),
                in_session=in_session,
                holds_claims=holds_claims,
            )
            for pk, repository, label, in_session, superseded, holds_claims in rows
            if (sessions or not in_session) and (as_of or not superseded)
        }
    )
    if as_of is None:
        return corpus
    return corpus.narrowed(Q(since__lte=as_of) & (Q(until=None) | Q(until__gt=as_of)))


def claims_around(claim: Claim) -> Corpus:
    """Return the recalled claims of its Brain that its author may read, wherever it applies."""
    shelves = shelves_visible_to(claim.author, [claim.brain_id])
    if claim.repository_id:
        shelves = shelves.filter(Q(repository=None) | Q(repository=claim.repository_id))
    ids = shelves.filter(holds_claims=True, superseded=False).values_list("pk", flat=True)
    facts = ShelfFacts(is_specific=False, in_session=False, holds_claims=True)
    return Corpus(dict.fromkeys(ids, facts))


@cache
def _shelves_in_scope(by_repository: bool, by_environment: bool) -> Prepared[Shelf]:
    applies = applies_to(
        many("brains"),
        many("repositories", "text") if by_repository else (),
        one("environment", "text") if by_environment else "",
    )
    shelves = shelves_visible_to(one("user"), many("brains")).filter(applies)
    labels = ("repository", "environment", "in_session", "superseded", "holds_claims")
    return Prepared(shelves.values_list("pk", *labels))
