"""The part of the index that one search may read, chosen by access, scope and filters."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import In

from brains.core.actors import Actor
from brains.core.scopes import Scope, ScopedInput, applies_to, resolve_scope
from memory.access import partitions_visible_to
from memory.language.terms import fold, terms_of
from memory.models import Anchor, Citation, Claim, Entry, IndexPartition, Source
from memory.search.sql import fetch

_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
# Not a join, which the planner would begin with all the claims while it thinks them few.
_KIND = Subquery(Claim.objects.filter(pk=OuterRef("claim")).order_by().values("kind"))

_SHORTEST, _LONGEST = 3, 60
# Terms are stems, so typing may also have run past one: "deploym" is on its way to "deploy".
_MOST_SUFFIX = 4
_COMPLETE = """
    SELECT term FROM memory_termcount
    WHERE partition_id = ANY(%(partitions)s::bigint[])
        AND (starts_with(term, %(typed)s::text) OR term = ANY(%(stems)s::text[]))
    GROUP BY term HAVING sum(entries) > 0
    ORDER BY starts_with(term, %(typed)s::text) DESC, sum(entries) DESC, term LIMIT 1
"""


class PartitionFacts(NamedTuple):
    is_specific: bool
    in_session: bool
    holds_claims: bool


@dataclass(frozen=True)
class Corpus:
    partitions: dict[int, PartitionFacts]
    only: Q | None = None  # A further condition on the entries.
    only_claims: bool = False

    def narrowed(self, condition: Q) -> "Corpus":
        return replace(self, only=condition & self.only if self.only else condition)

    def claims_of(self, *kinds: str) -> "Corpus":
        return self.narrowed(Q(In(_KIND, kinds))).claims()

    def claims(self) -> "Corpus":
        return replace(self, only_claims=True)

    def where(self, *, in_session: bool) -> "Corpus":
        """Return only the sessions, or only the rest."""
        kept = {pk: its for pk, its in self.partitions.items() if its.in_session == in_session}
        return replace(self, partitions=kept)

    def entries(self) -> QuerySet[Entry]:
        return Entry.objects.filter(self.only or Q(), partition__in=self._searched)

    def contains_sql(self, table: str) -> str:
        """Return SQL that is true for a row of the entries' table which is in this corpus."""
        return f"{self.partitions_sql(table)} AND {self.filter_sql(f'{table}.id')}"

    def contains_in_bulk_sql(self, table: str) -> str:
        """Return the same for a row of an index, in a query that reads the whole corpus once."""
        included = f"{table}.entry_id IN ({self._filter.sql})" if self.only else "true"
        return f"{self.partitions_sql(table)} AND {included}"

    def partitions_sql(self, table: str) -> str:
        return f"{table}.partition_id = ANY(%(searched)s::bigint[])"

    def filter_sql(self, entry_id: str) -> str:
        """Return SQL that tests one entry against `only`.

        It is no join, because with old statistics a join may read every entry for each row.
        """
        if not self.only:
            return "true"
        return f"(SELECT true FROM ({self._filter.sql}) AS kept (id) WHERE kept.id = {entry_id})"

    def fetch(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        partitions = {"partitions": list(self.partitions), "searched": self._searched}
        return fetch(statement, partitions | self._filter.values | parameters)

    @cached_property
    def claim_partitions(self) -> list[int]:
        return [pk for pk, its in self.partitions.items() if its.holds_claims]

    @property
    def _searched(self) -> list[int]:
        """The partitions to read. Terms are weighed on all, so narrowing changes no score."""
        return self.claim_partitions if self.only_claims else list(self.partitions)

    @cached_property
    def _filter(self) -> "_Filter":
        return _compile_filter(self.only) if self.only else _Filter("", {})


class _Filter(NamedTuple):
    sql: str  # It selects the ids of the entries that pass.
    values: dict[str, Any]


@lru_cache(maxsize=1000)
def _compile_filter(condition: Q) -> _Filter:
    """Keep the values out of the SQL, so that one prepared statement serves them all."""
    sql, values = Entry.objects.filter(condition).values("pk").query.sql_with_params()
    named = {f"only{number}": value for number, value in enumerate(values)}
    return _Filter(sql.replace("%%", "%%%%") % tuple(f"%({name})s" for name in named), named)


def open_corpus(actor: Actor, scope: Scope, *, as_of: datetime | None = None) -> Corpus:
    """Return what the actor may recall in this scope, now or at an earlier time."""
    rows = fetch(*_partitions_query(actor.user, tuple(actor.readable_brain_ids), scope))
    facts = {}
    for pk, repository, environment, in_session, superseded, holds_claims in rows:
        if as_of or not superseded:
            is_specific = (repository and scope.repositories) or (environment and scope.environment)
            facts[pk] = PartitionFacts(bool(is_specific), in_session, holds_claims)
    if as_of is None:
        return Corpus(facts)
    return Corpus(facts, only=Q(since__lte=as_of) & (Q(until=None) | Q(until__gt=as_of)))


@lru_cache(maxsize=1000)
def _partitions_query(user: User, brains: tuple[int, ...], scope: Scope) -> tuple[str, Any]:
    """Return SQL and its values, which take longer to build than to run. No row is cached."""
    in_scope = applies_to(brains, scope.repositories, scope.environment)
    fields = ("pk", "repository", "environment", "in_session", "superseded", "holds_claims")
    rows = partitions_visible_to(user, brains).filter(in_scope).values_list(*fields)
    return rows.query.sql_with_params()


def claims_around(claim: Claim) -> Corpus:
    """Return the recalled claims of its Brain that its author may read, wherever it applies."""
    partitions = partitions_visible_to(claim.author, [claim.brain_id])
    if claim.repository_id:
        partitions = partitions.filter(Q(repository=None) | Q(repository=claim.repository_id))
    ids = partitions.filter(holds_claims=True, superseded=False).values_list("pk", flat=True)
    facts = PartitionFacts(is_specific=False, in_session=False, holds_claims=True)
    return Corpus(dict.fromkeys(ids, facts))


def pages_of(brain_id: int) -> Corpus:
    """Return the passages of a Brain's wiki pages, which every member may read."""
    partitions = IndexPartition.objects.filter(
        brain=brain_id, repository=None, in_session=False, holds_claims=False
    )
    facts = PartitionFacts(is_specific=False, in_session=False, holds_claims=False)
    ids = partitions.values_list("pk", flat=True)
    return Corpus(dict.fromkeys(ids, facts), only=Q(source__kind=Source.Kind.PAGE))


def within_files(corpus: Corpus, path: str | None, extension: str | None) -> Corpus:
    """Narrow the corpus to some files' passages, and to the claims that rest on them."""
    patterns = [_path_pattern(path)] if path else []
    if extensions := re.findall(r"[^\s,*.][^\s,]*", extension or ""):
        patterns.append(rf"\.({'|'.join(map(re.escape, extensions))})$")
    if not patterns:
        return corpus

    def matches(field: str) -> Q:
        return Q(*(Q(**{f"{field}__iregex": pattern}) for pattern in patterns))

    citing = Citation.objects.filter(matches("source__path")).values("claim")
    anchored = Anchor.in_force.filter(matches("path")).values("claim")
    return corpus.narrowed(matches("source__path") | Q(claim__in=citing) | Q(claim__in=anchored))


def _path_pattern(path: str) -> str:
    """Turn a glob into a regex for whole steps: `docs` matches `shop/docs/a.md`, not `docs2/a`."""
    glob = path.replace("\\", "/").removeprefix("./").rstrip("/")
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", re.sub(r"\*{3,}", "**", glob))
    return f"(^|/){''.join(_WILDCARDS.get(part) or re.escape(part) for part in parts)}(/|$)"


def complete_last_word(actor: Actor, query: str, scope: ScopedInput) -> str | None:
    """Return the query with its half-typed last word finished from what the actor may recall."""
    word = re.split(r"[\W_]", query)[-1]
    typed = fold(word)
    if not (_SHORTEST <= len(typed) <= _LONGEST and typed.isalpha()):
        return None
    stems = [typed[:end] for end in range(max(4, len(typed) - _MOST_SUFFIX), len(typed))]
    corpus = open_corpus(actor, resolve_scope(actor, scope))
    if not (rows := corpus.fetch(_COMPLETE, typed=typed, stems=stems)):
        return None
    [(term,)] = rows
    # Stemming a stem may shorten it again, which an added "e" prevents.
    ending = "" if term in terms_of(term) else "e"
    return None if term in terms_of(word) else query.removesuffix(word) + term + ending
