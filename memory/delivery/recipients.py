"""The agent that a hook speaks for: what it may be given, and what it has already."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from posixpath import join
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from brains.actors import Actor
from brains.scopes import scope_of_task
from memory.access import visible_claims
from memory.folders import folders_above
from memory.models import RETIRED, Claim, Receipt
from memory.recall.corpus import Corpus, open_corpus
from memory.recall.disputes import with_rivals
from memory.recall.items import Found

_STALE_BRANCH = timedelta(days=30)
# The instruction files that a host reads by itself, beside AGENTS.md.
_HOSTS_OWN_FILES = {"claude-code": ("CLAUDE.md", ".claude/CLAUDE.md")}


@dataclass(frozen=True)
class Recipient:
    """A session's main agent, or one of its subagents. Each has a context of its own."""

    actor: Actor
    host: str
    branch: str = ""
    subagent: str = ""
    request: str = ""  # The hook's name for its request.

    @property
    def task_id(self) -> UUID:
        assert self.actor.task_scope is not None
        return self.actor.task_scope.task_id

    @property
    def folder(self) -> str:
        """The package of a monorepo in which the session began."""
        assert self.actor.task_scope is not None
        return self.actor.task_scope.task.folder

    @cached_property
    def corpus(self) -> Corpus:
        """The claims and documents in the task's scope."""
        return open_corpus(self.actor, scope_of_task(self.actor), sessions=False)

    @property
    def loaded_files(self) -> tuple[str, ...]:
        """The repository's files that are in the agent's context without our help."""
        names = ("AGENTS.md", *_HOSTS_OWN_FILES.get(self.host, ()))
        return tuple(join(folder, name) for folder in folders_above(self.folder) for name in names)

    def claims(self) -> QuerySet[Claim]:
        """Return the claims that may be pushed to this agent."""
        is_loaded = Q(learned_from__path__in=self.loaded_files, repository__isnull=False)
        claims = visible_claims(self.actor).filter(entry__in=self.corpus.entries())
        is_stale = ~Q(branch__in=["", self.branch]) & Q(
            valid_from__lt=timezone.now() - _STALE_BRANCH
        )
        return claims.exclude(RETIRED).exclude(is_loaded).exclude(is_stale)

    def local_claims(self) -> QuerySet[Claim]:
        """Return the unknown ones that hold where it works. The rest come with their files."""
        return self.unknown_claims().filter(folder__in=folders_above(self.folder))

    def with_rivals(self, rows: Sequence[Found]) -> list[Found]:
        """Add the claims that dispute these, unless it has read them."""
        if not rows:
            return []
        paired = with_rivals(self.actor, rows, scope_of_task(self.actor).as_filter(self.actor))
        given = {row.item.id for row in rows}
        return [
            row
            for row in paired
            if row.item.id in given or not (row.claim and row.claim.pk in self.has_read)
        ]

    def unread_claims(self) -> QuerySet[Claim]:
        """Return those that it does not have in full."""
        whole = self.receipts().filter(is_headline=False, claim__isnull=False)
        return self.claims().exclude(pk__in=whole.values("claim"))

    def unknown_claims(self) -> QuerySet[Claim]:
        """Return those that it has neither in full nor as a headline."""
        return self.claims().exclude(pk__in=self.receipts().exclude(claim=None).values("claim"))

    @cached_property
    def has_read(self) -> set[UUID | int]:
        """The ids of the claims and passages that it has in full."""
        rows = self.receipts().filter(is_headline=False).values_list("claim", "passage")
        return {claim or passage for claim, passage in rows}

    def receipts(self) -> QuerySet[Receipt]:
        own = Q(delivery__subagent=self.subagent)
        return Receipt.objects.filter(
            own if self.subagent else own | Q(delivery=None), task=self.task_id, in_context=True
        )
