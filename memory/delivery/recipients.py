"""The agent that a hook speaks for: what it may be given, and what it has already.

One block of memory for a hook: filled within a budget, then recorded as handed over.
"""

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
from memory.models import RETIRED, Claim, Delivery, Receipt
from memory.recall.items import Found, with_rivals
from memory.recall.packing import CLOSING, OPENING, one_line, render, room_for_mark, size_of
from memory.recall.services import Occasion
from memory.search.corpus import Corpus, open_corpus

_STALE_BRANCH = timedelta(days=30)
# The instruction files that a host reads by itself, beside AGENTS.md.
_HOSTS_OWN_FILES = {"claude-code": ("CLAUDE.md", ".claude/CLAUDE.md")}

_HEADLINE_CHARACTERS = 120
_HEADLINES_TITLE = "Headlines. Before work that one bears on, open it: memory.inspect ids=[…]\n"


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

    def deliveries(self) -> QuerySet[Delivery]:
        return Delivery.objects.filter(task=self.task_id, subagent=self.subagent)

    def receipts(self) -> QuerySet[Receipt]:
        own = Q(delivery__subagent=self.subagent)
        return Receipt.objects.filter(
            own if self.subagent else own | Q(delivery=None), task=self.task_id, in_context=True
        )


@dataclass
class Parcel:
    occasion: Occasion
    budget: int
    whole: list[Found] = field(default_factory=list)
    headlines: list[Claim] = field(default_factory=list)
    _notes: str = ""
    _items: str = ""
    _index: str = ""
    spent: int = size_of(OPENING + CLOSING)

    @property
    def room(self) -> int:
        return self.budget - self.spent

    @property
    def context(self) -> str:
        body = self._items + self._index + self._notes
        return OPENING + body + CLOSING if body else ""

    def add_whole(self, found: Found, *, spare: int = 0, with_quote: bool = True) -> bool:
        """Add an item if that leaves `spare` bytes, and return whether it did."""
        block = render(found.item, with_quote=with_quote)
        if fits := self._spend(size_of(block) + room_for_mark(found.item), spare):
            self.whole.append(found)
            self._items += block
        return fits

    def add_headline(self, claim: Claim, *, spare: int = 0, is_disputed: bool = False) -> bool:
        marks = {
            "unverified": claim.status == Claim.Status.UNVERIFIED,
            "disputed": is_disputed,
            f"unmerged, on {one_line(claim.branch)}": claim.branch,
            f"in {one_line(claim.folder)}/": claim.folder,
        }
        mark = "".join(f" ({text})" for text, applies in marks.items() if applies)
        line = f"{short_id(claim.pk)}{mark} {one_line(headline_of(claim))}\n"
        block = line if self.headlines else _HEADLINES_TITLE + line
        if fits := self._spend(size_of(block), spare):
            self.headlines.append(claim)
            self._index += block
        return fits

    def add_whole_or_headline(self, found: Found, *, spare: int = 0) -> bool:
        return self.add_whole(found, spare=spare) or bool(
            found.claim
            and self.add_headline(found.claim, spare=spare, is_disputed=found.item.disputed)
        )

    def add_note(self, text: str | None) -> None:
        """Add a line of the server's own at the end, if it fits."""
        if text and self._spend(size_of(line := f"{one_line(text)}\n"), 0):
            self._notes += line

    def _spend(self, size: int, spare: int) -> bool:
        if fits := size + spare <= self.room:
            self.spent += size
        return fits


def headline_of(claim: Claim) -> str:
    """Return `applies_when`, or else the claim's opening."""
    return Truncator(" ".join((claim.applies_when or claim.text).split())).chars(
        _HEADLINE_CHARACTERS
    )


def record(recipient: Recipient, parcel: Parcel) -> None:
    """Note what the recipient gets. If its hook reports the answer lost, the rows are deleted."""
    delivery = Delivery.objects.create(
        task_id=recipient.task_id,
        key=recipient.request,
        subagent=recipient.subagent,
        occasion=parcel.occasion,
        size=size_of(parcel.context),
    )
    common = {"task_id": recipient.task_id, "delivery": delivery, "occasion": parcel.occasion}
    Receipt.objects.bulk_create(
        [
            *(
                Receipt(claim=row.claim, passage_id=row.passage_id, scores=row.reasons, **common)
                for row in parcel.whole
            ),
            *(Receipt(claim=claim, is_headline=True, **common) for claim in parcel.headlines),
        ]
    )
