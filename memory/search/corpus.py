"""What one recall may search, and the way in which the channels run their SQL over it.

Narrowing a recall to some files: their passages, and the claims that rest on them.

Finishing a half-typed word from the index, for a search that runs on every keystroke.
"""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import In

from brains.core.actors import Actor
from brains.core.scopes import Scope, ScopedInput, resolve_scope
from memory.access import partitions_visible_to
from memory.language.terms import fold, terms_of
from memory.models import Anchor, Citation, Claim, Entry
from memory.search.sql import fetch

_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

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
    only: Q | None = None
    only_claims: bool = False

    def narrowed(self, condition: Q) -> "Corpus":
        return replace(self, only=condition & self.only if self.only else condition)

    def claims_of(self, *kinds: str) -> "Corpus":
        # Not a join, which the planner would begin with all the claims while it thinks them few.
        kind = Subquery(Claim.objects.filter(pk=OuterRef("claim")).order_by().values("kind"))
        return replace(self.narrowed(Q(In(kind, kinds))), only_claims=True)

    def where(self, *, in_session: bool) -> "Corpus":
        """Return only the sessions, or only the rest."""
        kept = {pk: its for pk, its in self.partitions.items() if its.in_session == in_session}
        return replace(self, partitions=kept)

    def entries(self) -> QuerySet[Entry]:
        return Entry.objects.filter(self.only or Q(), partition__in=self._searched)

    def holds(self, table: str) -> str:
        """SQL that is true for a row of the entries' table which belongs to this corpus."""
        return f"{self.on_partitions(table)} AND {self.admits(f'{table}.id')}"

    def holds_in_bulk(self, table: str) -> str:
        """The same for a row of an index, in a query that reads the whole corpus once."""
        admitted = f"{table}.entry_id IN ({self._admitted_ids})" if self.only else "true"
        return f"{self.on_partitions(table)} AND {admitted}"

    def on_partitions(self, table: str) -> str:
        return f"{table}.partition_id = ANY(%(searched)s::bigint[])"

    def admits(self, entry_id: str) -> str:
        """Looks up that one entry. With old statistics, a join may read them all for each row."""
        if not self.only:
            return "true"
        return f"(SELECT true FROM ({self._admitted_ids}) AS kept (id) WHERE kept.id = {entry_id})"

    def fetch(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        partitions = {"partitions": list(self.partitions), "searched": self._searched}
        return fetch(statement, partitions | parameters)

    @cached_property
    def _searched(self) -> list[int]:
        """Terms are still weighed on all the partitions, so narrowing changes no score."""
        return [
            pk for pk, its in self.partitions.items() if its.holds_claims or not self.only_claims
        ]

    @cached_property
    def _admitted_ids(self) -> str:
        admitted = Entry.objects.filter(self.only or Q()).values("pk")
        with connection.cursor() as cursor:
            composed: str = cursor.mogrify(*admitted.query.sql_with_params())
        return composed.replace("%", "%%")


def open_corpus(actor: Actor, scope: Scope, *, as_of: datetime | None = None) -> Corpus:
    """Return what the actor may recall in this scope, now or at an earlier time."""
    partitions = partitions_visible_to(actor.user, actor.readable_brain_ids)
    rows = partitions.filter(scope.as_filter(actor)).values_list(
        "pk", "repository", "environment", "in_session", "superseded", "holds_claims"
    )
    facts = {}
    for pk, repository, environment, in_session, superseded, holds_claims in rows:
        if as_of or not superseded:
            is_specific = (repository and scope.repositories) or (environment and scope.environment)
            facts[pk] = PartitionFacts(bool(is_specific), in_session, holds_claims)
    if as_of is None:
        return Corpus(facts)
    return Corpus(facts, only=Q(since__lte=as_of) & (Q(until=None) | Q(until__gt=as_of)))


def claims_around(claim: Claim) -> Corpus:
    """Return the recalled claims of its Brain that its author may read, wherever it applies."""
    partitions = partitions_visible_to(claim.author, [claim.brain_id])
    if claim.repository_id:
        partitions = partitions.filter(Q(repository=None) | Q(repository=claim.repository_id))
    ids = partitions.filter(holds_claims=True, superseded=False).values_list("pk", flat=True)
    facts = PartitionFacts(is_specific=False, in_session=False, holds_claims=True)
    return Corpus(dict.fromkeys(ids, facts))


def within_files(corpus: Corpus, path: str | None, extension: str | None) -> Corpus:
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
    """Whole steps, anywhere in the path: `docs` matches `shop/docs/a.md`, but not `docs2/a.md`."""
    glob = path.replace("\\", "/").removeprefix("./").rstrip("/")
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", re.sub(r"\*{3,}", "**", glob))
    return f"(^|/){''.join(_WILDCARDS.get(part) or re.escape(part) for part in parts)}(/|$)"


def complete_last_word(actor: Actor, query: str, scope: ScopedInput) -> str | None:
    """The query with that word finished, from what the actor may recall and nothing else."""
    word = re.split(r"[\W_]", query)[-1]
    typed = fold(word)
    if not (_SHORTEST <= len(typed) <= _LONGEST and typed.isalpha()):
        return None
    stems = [typed[:end] for end in range(max(4, len(typed) - _MOST_SUFFIX), len(typed))]
    corpus = open_corpus(actor, resolve_scope(actor, scope))
    for (term,) in corpus.fetch(_COMPLETE, typed=typed, stems=stems):
        # Stemming a stem may shorten it again, which an added "e" prevents.
        ending = "" if term in terms_of(term) else "e"
        return None if term in terms_of(word) else query.removesuffix(word) + term + ending
    return None
