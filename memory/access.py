"""Who may see which sources, claims and index entries."""

from collections.abc import Iterable
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from brains.access import visible_brains
from brains.core.actors import Actor
from brains.core.errors import NotFound
from brains.models import Brain, Role
from memory.models import (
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

# With the default embedding model, unrelated texts seldom come closer than this.
_DEFAULT_THRESHOLD = 0.30


def _readable_source(user: User, brains: Brains, *, via: str = "") -> Q:
    return Q((f"{via}brain__in", brains)) & (is_open_to_members(via) | Q((f"{via}author", user)))


def is_open_to_members(via: str = "") -> Q:
    """Match the sources that every member may read: all but private sessions."""
    return ~Q((f"{via}kind", Source.Kind.SESSION)) | is_shared_session(via)


def is_shared_session(via: str = "") -> Q:
    """Match the sources, or the partitions, of sessions that every member may read."""
    by_policy = Q((f"{via}shared_by", SharedBy.BRAIN), (f"{via}brain__share_sessions", True))
    return by_policy | Q((f"{via}shared_by", SharedBy.AUTHOR))


def id_starts_with(prefix: str) -> Q:
    """Match the UUID keys that begin with these hexadecimal digits, through their index."""
    digits = prefix.replace("-", "")
    return Q(pk__range=(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))


def claims_visible_to(user: User, brains: Brains, curated: Brains) -> QuerySet[Claim]:
    """What was never trusted is kept from other agents: only its author and reviewers see it."""
    readable = Q(trusted_at__isnull=False) | Q(author=user) | Q(brain__in=curated)
    return Claim.objects.filter(readable, brain__in=brains)


def visible_sources(actor: Actor) -> QuerySet[Source]:
    return Source.objects.filter(_readable_source(actor.user, actor.readable_brain_ids))


def visible_passages(actor: Actor) -> QuerySet[Passage]:
    return passages_visible_to(actor.user, actor.readable_brain_ids)


def passages_visible_to(user: User, brains: Brains) -> QuerySet[Passage]:
    return Passage.objects.filter(_readable_source(user, brains, via="source__"))


def visible_claims(actor: Actor) -> QuerySet[Claim]:
    return claims_visible_to(actor.user, actor.readable_brain_ids, curated_brain_ids(actor))


def visible_claims_here(actor: Actor) -> QuerySet[Claim]:
    """Those of the actor's Brain alone, without the personal ones that are read beside them."""
    return visible_claims(actor).filter(brain=actor.brain)


def curated_brain_ids(actor: Actor) -> list[int]:
    return [actor.brain.pk] if actor.can_curate else []


def sources_in_any_brain(user: User) -> QuerySet[Source]:
    return Source.objects.filter(_readable_source(user, visible_brains(user)))


def claims_in_any_brain(user: User) -> QuerySet[Claim]:
    return claims_visible_to(user, visible_brains(user), visible_brains(user, Role.WRITER))


def partitions_visible_to(user: User, brains: Brains) -> QuerySet[IndexPartition]:
    is_shared = Q(private_to=None) | is_shared_session()
    return IndexPartition.objects.filter(is_shared | Q(private_to=user), brain__in=brains)


def visible_trees(actor: Actor) -> QuerySet[Tree]:
    return Tree.objects.filter(brain__in=actor.readable_brain_ids)


def visible_pages(actor: Actor) -> QuerySet[Page]:
    """Deleted ones too. A wiki belongs to one Brain, so the personal one's stays apart."""
    return Page.objects.filter(brain=actor.brain)


def access_page(actor: Actor, page_id: UUID) -> Page:
    page = visible_pages(actor).select_related("brain", "source__author").filter(pk=page_id).first()
    if page is None:
        raise NotFound("There is no such page in this Brain. page.list shows their ids.")
    return page


def access_tree(actor: Actor, tree_id: UUID) -> Tree:
    tree = visible_trees(actor).filter(pk=tree_id, brain=actor.brain).first()
    if tree is None:
        raise NotFound("There is no such folder or snapshot here. source.stats shows their ids.")
    return tree


def access_source(actor: Actor, source_id: UUID) -> Source:
    source = visible_sources(actor).select_related("brain").filter(pk=source_id).first()
    if source is None:
        raise NotFound("There is no such source, or it is a session that only its author may read.")
    return source


def access_claim(actor: Actor, claim_id: UUID) -> Claim:
    claim = visible_claims(actor).select_related("brain").filter(pk=claim_id).first()
    if claim is None:
        raise NotFound("There is no such claim in this Brain. memory.list shows their ids.")
    return claim


def capture_policy_of(brain: Brain) -> CapturePolicy:
    return CapturePolicy.objects.filter(brain=brain).first() or CapturePolicy(brain=brain)


def model_policy_of(brain: Brain) -> ModelPolicy:
    return ModelPolicy.objects.filter(brain=brain).first() or ModelPolicy(brain=brain)


def recall_threshold(brain: Brain) -> float:
    return _DEFAULT_THRESHOLD if brain.recall_threshold is None else brain.recall_threshold
