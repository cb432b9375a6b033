"""The agent that a hook speaks for: what it may be given, and what it has already."""

from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.db.models import Q, QuerySet

from brains.actors import Actor
from brains.scopes import scope_of_task
from memory.access import visible_claims
from memory.models import RETIRED, Claim, Delivery, Receipt
from memory.recall.corpus import Corpus, open_corpus

# The instruction files at a repository's root that a host reads by itself, beside AGENTS.md.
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

    @cached_property
    def corpus(self) -> Corpus:
        """The claims and documents in the task's scope."""
        return open_corpus(self.actor, scope_of_task(self.actor), sessions=False)

    @property
    def loaded_files(self) -> tuple[str, ...]:
        """The repository's files that are in the agent's context without our help."""
        return ("AGENTS.md", *_HOSTS_OWN_FILES.get(self.host, ()))

    def claims(self) -> QuerySet[Claim]:
        """Return the claims that may be pushed to this agent."""
        is_loaded = Q(learned_from__path__in=self.loaded_files, repository__isnull=False)
        claims = visible_claims(self.actor).filter(entry__in=self.corpus.entries())
        return claims.exclude(RETIRED).exclude(is_loaded)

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

    def deliveries(self) -> QuerySet[Delivery]:
        return Delivery.objects.filter(task=self.task_id, subagent=self.subagent)
