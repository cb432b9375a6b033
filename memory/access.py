"""Who may see which sources, claims, pages and index entries, and a Brain's policies."""

from collections.abc import Iterable
from functools import reduce
from operator import attrgetter, or_
from typing import Protocol
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from brains.access import first_or_404, visible_brains
from brains.core.actors import Actor
from brains.core.rows import find_row
from brains.models import Brain, Role
from memory.models import (
    Attachment,
    CapturePolicy,
    Claim,
    IndexPartition,
    ModelPolicy,
    Page,
    Passage,
    SharedBy,
    Source,
    Tree,
)

Brains = QuerySet[Brain] | Iterable[int]

# A session is its author's alone, unless it meets one of these conditions. Its index partition
# has the same fields.
_SHARED_WHEN: list[dict[str, object]] = [
    {"shared_by": SharedBy.AUTHOR},
    {"shared_by": SharedBy.BRAIN, "brain__share_sessions": True},
]

# With the default embedding model, unrelated texts seldom come closer than this.
_DEFAULT_THRESHOLD = 0.30


def is_shared_session(via: str = "") -> Q:
    """Match the sources, or the partitions, of sessions that every member may read."""
    conditions = ({via + field: value for field, value in each.items()} for each in _SHARED_WHEN)
    return reduce(or_, (Q(**each) for each in conditions))


def is_private(source: Source) -> bool:
    """Return whether it is a session that only its author may read."""
    return source.kind == Source.Kind.SESSION and not any(
        all(attrgetter(field.replace("__", "."))(source) == value for field, value in each.items())
        for each in _SHARED_WHEN
    )


def is_open_to_members(via: str = "") -> Q:
    """Match the sources that every member may read: all but private sessions."""
    return ~Q(**{f"{via}kind": Source.Kind.SESSION}) | is_shared_session(via)


def visible_sources(actor: Actor) -> QuerySet[Source]:
    return Source.objects.filter(_readable_source(actor.user, actor.readable_brain_ids))


def visible_passages(actor: Actor) -> QuerySet[Passage]:
    return passages_visible_to(actor.user, actor.readable_brain_ids)


def passages_visible_to(user: User, brains: Brains) -> QuerySet[Passage]:
    return Passage.objects.filter(_readable_source(user, brains, via="source__"))


def visible_claims(actor: Actor) -> QuerySet[Claim]:
    return _claims_visible_to(actor.user, actor.readable_brain_ids, curated_brain_ids(actor))


def visible_claims_here(actor: Actor) -> QuerySet[Claim]:
    """Return the visible claims of the actor's Brain, without those of their personal one."""
    return visible_claims(actor).filter(brain=actor.brain)


def curated_brain_ids(actor: Actor) -> list[int]:
    return [actor.brain.pk] if actor.can_curate else []


def sources_in_any_brain(user: User) -> QuerySet[Source]:
    return Source.objects.filter(_readable_source(user, visible_brains(user)))


def claims_in_any_brain(user: User) -> QuerySet[Claim]:
    return _claims_visible_to(user, visible_brains(user), visible_brains(user, Role.WRITER))


def partitions_visible_to(user: User, brains: Brains) -> QuerySet[IndexPartition]:
    is_shared = Q(private_to=None) | is_shared_session()
    return IndexPartition.objects.filter(is_shared | Q(private_to=user), brain__in=brains)


def visible_trees(actor: Actor) -> QuerySet[Tree]:
    return Tree.objects.filter(brain__in=actor.readable_brain_ids)


class InBrain(Protocol):
    """An actor, or an export, which the server's operator may make as no user."""

    @property
    def brain(self) -> Brain: ...


def visible_pages(actor: InBrain) -> QuerySet[Page]:
    """Return the Brain's pages, deleted ones too, but none of the personal Brain's."""
    return Page.objects.filter(brain=actor.brain)


def access_page(actor: Actor, page_id: UUID) -> Page:
    pages = visible_pages(actor).select_related("brain", "source__author").filter(pk=page_id)
    return first_or_404(pages, "There is no such page in this Brain. page.list shows their ids.")


def visible_attachments(actor: Actor) -> QuerySet[Attachment]:
    """Return the files of the visible pages, and the actor's own uploads that await a page."""
    is_own_upload = Q(page=None, source__brain=actor.brain, source__author=actor.user)
    attachments = Attachment.objects.filter(Q(page__brain=actor.brain) | is_own_upload)
    return attachments.select_related("source__brain", "source__author")


def access_attachment(actor: Actor, attachment_id: UUID) -> Attachment:
    attachments = visible_attachments(actor).filter(pk=attachment_id)
    return first_or_404(
        attachments, "There is no such attachment here. attachment.list shows their ids."
    )


def access_tree(actor: Actor, tree_id: UUID) -> Tree:
    trees = visible_trees(actor).filter(pk=tree_id, brain=actor.brain)
    return first_or_404(
        trees, "There is no such folder or snapshot here. source.stats shows their ids."
    )


def access_source(actor: Actor, source_id: UUID) -> Source:
    sources = visible_sources(actor).select_related("brain").filter(pk=source_id)
    message = "There is no such source, or it is a session that only its author may read."
    return first_or_404(sources, message)


def access_claim(actor: Actor, claim_id: UUID) -> Claim:
    claims = visible_claims(actor).select_related("brain").filter(pk=claim_id)
    return first_or_404(
        claims, "There is no such claim in this Brain. memory.list shows their ids."
    )


def id_starts_with(prefix: str) -> Q:
    """Match the UUID keys that begin with these hexadecimal digits, through their index."""
    digits = prefix.replace("-", "")
    return Q(pk__range=(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))


def capture_policy_of(brain: Brain) -> CapturePolicy:
    return find_row(CapturePolicy, brain_id=brain.pk) or CapturePolicy(brain=brain)


def model_policy_of(brain: Brain) -> ModelPolicy:
    return ModelPolicy.objects.filter(brain=brain).first() or ModelPolicy(brain=brain)


def recall_threshold(brain: Brain) -> float:
    return _DEFAULT_THRESHOLD if brain.recall_threshold is None else brain.recall_threshold


def _readable_source(user: User, brains: Brains, *, via: str = "") -> Q:
    is_own = Q(**{f"{via}author": user})
    return Q(**{f"{via}brain__in": brains}) & (is_open_to_members(via) | is_own)


def _claims_visible_to(user: User, brains: Brains, curated: Brains) -> QuerySet[Claim]:
    """Return the trusted claims. Any other is visible only to its author and to reviewers."""
    readable = Q(trusted_at__isnull=False) | Q(author=user) | Q(brain__in=curated)
    return Claim.objects.filter(readable, brain__in=brains)
