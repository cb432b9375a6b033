"""What the inbox gathers. Nothing is stored for it: an item is a row that still waits.

To add a kind of item, write a query and a description of one row, and list them in `SECTIONS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, NamedTuple
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, QuerySet

from brains.core.schemas import RowT
from brains.models import Brain
from memory.access import claims_in_any_brain
from memory.models import (
    ENDED,
    RECALLED,
    Claim,
    CommentNotice,
    Conflict,
    Page,
    Proposal,
    open_disputes,
)
from memory.wiki.comments.access import notices_awaiting
from memory.wiki.proposals.access import proposals_awaiting
from memory.wiki.upkeep.selectors import owned_pages_needing_attention
from tools.access import calls_awaiting
from tools.models import Call


class Item(NamedTuple):
    brain: Brain
    url: str
    title: str
    detail: str
    at: datetime
    # The comment that "Done" dismisses. Other items leave only by being decided.
    comment: UUID | None = None


@dataclass(frozen=True)
class Section(Generic[RowT]):
    title: str
    icon: str
    # It must check access and run no query itself, since every page counts its rows.
    waiting: Callable[[User], QuerySet[RowT]]
    describe: Callable[[RowT], Item]
    # What `describe` follows from a row, to be fetched with it.
    related: tuple[str, ...]
    order: str = "-created_at"


def _call(call: Call) -> Item:
    title, detail = f"{call.connection_name}.{call.tool}", f"Called for {call.user.username}"
    return Item(call.brain, call.get_absolute_url(), title, detail, call.created_at)


def _notice(notice: CommentNotice) -> Item:
    comment, verb = notice.comment, "mentioned you" if notice.is_mention else "replied"
    title = f"{comment.author.username} {verb} on {comment.page.source.title}"
    url = comment.get_absolute_url()
    return Item(comment.page.brain, url, title, comment.text, comment.created_at, comment.pk)


def _proposal(proposal: Proposal) -> Item:
    what = f"{'An edit' if proposal.page_id else 'A new page'} from {proposal.proposer}"
    detail = f"{what}: {proposal.note}" if proposal.note else what
    url = proposal.get_absolute_url()
    return Item(proposal.brain, url, proposal.title, detail, proposal.created_at)


def _disputed_claims(user: User) -> QuerySet[Claim]:
    """Select the user's claims that are called outdated or wrong, or have a rival they may see."""
    visible = claims_in_any_brain(user).exclude(status__in=ENDED)
    older = Conflict.objects.filter(claim__in=visible).values("other")
    newer = Conflict.objects.filter(other__in=visible).values("claim")
    doubted = open_disputes().order_by().values("claim")
    # Disputes are few, so the query starts from them, and not from all that the user wrote.
    disputed = older.union(newer, doubted)
    own = visible.filter(pk__in=disputed, author=user, status__in=RECALLED)
    return own.annotate(is_doubted=Exists(doubted.filter(claim=OuterRef("pk"))))


def _claim(claim: Claim) -> Item:
    is_doubted = claim.is_doubted  # type: ignore[attr-defined]
    detail = (
        "Reported as outdated or wrong" if is_doubted else "It seems to contradict another claim"
    )
    return Item(claim.brain, claim.get_absolute_url(), claim.text, detail, claim.created_at)


def _page(page: Page) -> Item:
    detail = "It is due for review" if page.upkeep.is_review_due else "It may be outdated"
    source = page.source
    return Item(page.brain, page.get_absolute_url(), source.title, detail, source.created_at)


# Calls come first, since an agent is waiting and they expire.
SECTIONS: tuple[Section[Any], ...] = (
    Section("Tool calls to approve", "tools", calls_awaiting, _call, ("brain", "user")),
    Section(
        "Mentions and replies",
        "comment",
        notices_awaiting,
        _notice,
        ("comment__author", "comment__thread", "comment__page__brain", "comment__page__source"),
        order="-pk",
    ),
    Section("Proposals", "wiki", proposals_awaiting, _proposal, ("brain", "author")),
    Section("Your disputed claims", "claims", _disputed_claims, _claim, ("brain",)),
    Section(
        "Your pages that need attention",
        "wiki",
        owned_pages_needing_attention,
        _page,
        ("brain", "source", "upkeep"),
        order="slug",
    ),
)
