"""The agent that a hook speaks for, and the block of memory that is filled for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from posixpath import join
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.text import Truncator

from brains.core.actors import Actor
from brains.core.scopes import scope_of_task
from memory.access import visible_claims
from memory.language.folders import folders_above
from memory.links import short_id
from memory.models import RETIRED, Claim, Receipt
from memory.recall.items import Hit, with_rivals
from memory.recall.packing import MemoryBlock, one_line, size_of
from memory.recall.services import Occasion
from memory.search.corpus import Corpus, open_corpus

_STALE_BRANCH = timedelta(days=30)

_HEADLINE_CHARACTERS = 120
_HEADLINES_TITLE = "Headlines. Before work that one bears on, open it: memory.inspect ids=[…]\n"


@dataclass(frozen=True)
class Recipient:
    """A session's main agent, or one of its subagents. Each has a context of its own."""

    actor: Actor
    instruction_files: Sequence[str]  # Those that its host reads by itself.
    branch: str = ""
    subagent: str = ""
    request: str = ""  # The hook's name for its request.
    has_bridge: bool = False  # The bridge passes the task to the tools, so the agent need not.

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
        return self._everything.where(in_session=False)

    @property
    def sessions(self) -> Corpus:
        """The sessions in the task's scope."""
        return self._everything.where(in_session=True)

    @cached_property
    def _everything(self) -> Corpus:
        return open_corpus(self.actor, scope_of_task(self.actor))

    @property
    def loaded_files(self) -> tuple[str, ...]:
        """The repository's files that are in the agent's context without our help."""
        folders = folders_above(self.folder)
        return tuple(join(folder, name) for folder in folders for name in self.instruction_files)

    def claims(self) -> QuerySet[Claim]:
        """Return the claims that may be pushed to this agent."""
        is_loaded = Q(learned_from__path__in=self.loaded_files, repository__isnull=False)
        partitions = self.corpus.claim_partitions
        claims = visible_claims(self.actor).filter(entry__partition__in=partitions)
        is_old = Q(valid_from__lt=timezone.now() - _STALE_BRANCH)
        is_stale = ~Q(branch__in=["", self.branch]) & is_old
        return claims.exclude(RETIRED).exclude(is_loaded).exclude(is_stale)

    def local_claims(self) -> QuerySet[Claim]:
        """Return the unknown claims that apply in its folder. The rest come with their files."""
        return self.unknown_claims().filter(folder__in=folders_above(self.folder))

    def with_rivals(self, hits: Sequence[Hit]) -> list[Hit]:
        """Add the claims that dispute these hits, unless the agent has them already."""
        paired = with_rivals(self.actor, hits, scope_of_task(self.actor))
        given = {hit.item.id for hit in hits}
        return [
            hit
            for hit in paired
            if hit.item.id in given or not (hit.claim and hit.claim.pk in self.received_ids)
        ]

    def unread_claims(self) -> QuerySet[Claim]:
        """Return the claims that the agent does not have in full."""
        whole = self.receipts().filter(is_headline=False, claim__isnull=False)
        return self.claims().exclude(pk__in=whole.values("claim"))

    def unknown_claims(self) -> QuerySet[Claim]:
        """Return the claims that the agent has neither in full nor as a headline."""
        return self.claims().exclude(pk__in=self.receipts().exclude(claim=None).values("claim"))

    @cached_property
    def received_ids(self) -> set[UUID | int]:
        """The ids of the claims and passages that it has in full."""
        rows = self.receipts().filter(is_headline=False).values_list("claim", "passage")
        return {claim or passage for claim, passage in rows}

    def receipts(self) -> QuerySet[Receipt]:
        """Return the receipts for what is still in this agent's context."""
        own = Q(delivery__subagent=self.subagent)
        return Receipt.objects.filter(
            own if self.subagent else own | Q(delivery=None), task=self.task_id, in_context=True
        )


@dataclass(kw_only=True)
class HookBlock(MemoryBlock):
    """A block in a hook's answer, which also lists claims by their headlines."""

    occasion: Occasion
    headlines: list[Claim] = field(default_factory=list)
    _index: str = ""

    def add_headline(self, claim: Claim, *, spare: int = 0, is_disputed: bool = False) -> bool:
        marks = {
            "unverified": claim.status == Claim.Status.UNVERIFIED,
            "disputed": is_disputed,
            f"unmerged, on {one_line(claim.branch)}": claim.branch,
            f"in {one_line(claim.folder)}/": claim.folder,
        }
        mark = "".join(f" ({text})" for text, applies in marks.items() if applies)
        line = f"{short_id(claim.pk)}{mark} {one_line(headline_of(claim))}\n"
        text = line if self.headlines else _HEADLINES_TITLE + line
        if fits := self._spend(size_of(text), spare):
            self.headlines.append(claim)
            self._index += text
        return fits

    def add_whole_or_headline(self, hit: Hit, *, spare: int = 0) -> bool:
        return self.add_whole(hit, spare=spare) or bool(
            hit.claim and self.add_headline(hit.claim, spare=spare, is_disputed=hit.item.disputed)
        )

    def _text(self) -> str:
        return self._body + self._index


def headline_of(claim: Claim) -> str:
    """Return `applies_when`, or else the claim's opening."""
    text = " ".join((claim.applies_when or claim.text).split())
    return Truncator(text).chars(_HEADLINE_CHARACTERS)
