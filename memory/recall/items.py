"""Loading ranked entries as the items that a caller sees."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django.db.models import QuerySet

from brains.actors import Actor
from brains.models import PERSONAL_SLUG
from brains.prepared import Prepared, many, one
from memory.access import passages_visible_to, visible_claims
from memory.claims.schemas import CitationOutput
from memory.claims.selectors import describe_citation
from memory.links import link_to, link_to_passage
from memory.models import Claim, Origin, Source
from memory.recall.pool import Candidate
from memory.recall.schemas import Item
from recollect_client.text import clip

_PASSAGE_CHARACTERS = 2000
_CITATIONS_SHOWN = 5
# Rows, not model instances: building those took a third of a recall's time.
_PASSAGE_FIELDS = (
    "pk",
    "source",
    "position",
    "text",
    "ref",
    "origin",
    "speaker",
    "at",
    "entry__excerpt",
    "source__kind",
    "source__title",
    "source__ref",
    "source__brain",
    "source__created_at",
    "source__environment",
    "source__repository__key",
    "source__author__username",
)
_PASSAGES = Prepared(
    passages_visible_to(one("user"), many("brains"))
    .filter(pk__in=many("ids"))
    .order_by()
    .values_list(*_PASSAGE_FIELDS)
)


class Found(NamedTuple):
    item: Item
    claim: Claim | None = None
    passage_id: int | None = None
    scores: Mapping[str, float] = {}


def load_candidates(actor: Actor, candidates: Sequence[Candidate]) -> dict[Candidate, Found]:
    """The index holds only copies of who may see what, so the originals are asked again."""
    loaded: dict[object, Found] = {}
    if claim_ids := [each.claim_id for each in candidates if each.claim_id]:
        claims = with_item_details(visible_claims(actor).filter(pk__in=claim_ids))
        loaded |= {claim.pk: as_found(claim) for claim in claims}
    if passage_ids := [each.passage_id for each in candidates if each.passage_id]:
        rows = _PASSAGES.rows(user=actor.user.pk, brains=actor.readable_brain_ids, ids=passage_ids)
        loaded |= {
            row["pk"]: Found(_passage_item(actor, row), passage_id=row["pk"])
            for row in (dict(zip(_PASSAGE_FIELDS, values, strict=True)) for values in rows)
            if row["entry__excerpt"] is not None
        }
    return {
        each: found._replace(scores={"total": each.total, **each.scores})
        for each in candidates
        if (found := loaded.get(each.claim_id or each.passage_id))
    }


def with_item_details(claims: QuerySet[Claim]) -> QuerySet[Claim]:
    return claims.select_related("author", "brain", "repository").prefetch_related("citations")


def as_found(claim: Claim) -> Found:
    return Found(_claim_item(claim), claim)


def _claim_item(claim: Claim) -> Item:
    citations = [citation for citation in claim.citations.all() if citation.source_id]
    return Item(
        id=str(claim.pk),
        kind=Claim.Kind(claim.kind),
        text=claim.text,
        status=Claim.Status(claim.status),
        citations=[describe_citation(citation) for citation in citations[:_CITATIONS_SHOWN]],
        origin=Claim.Proposer(claim.origin),
        author=claim.author.username,
        at=claim.valid_from,
        repository=claim.repository.key if claim.repository else None,
        environment=claim.environment or None,
        url=link_to(claim),
    )


def _passage_item(actor: Actor, row: Mapping[str, Any]) -> Item:
    slug = actor.brain.slug if row["source__brain"] == actor.brain.pk else PERSONAL_SLUG
    url = link_to_passage(slug, row["source"], row["position"])
    text = clip(row["entry__excerpt"] or row["text"], _PASSAGE_CHARACTERS)
    ref = row["ref"] or row["source__ref"] or None
    return Item(
        id=f"{row['source']}:{row['position']}",
        kind="passage",
        text=text,
        status=None,
        citations=[CitationOutput(source=row["source"], ref=ref, quote=text, url=url)],
        # A session's title is its first prompt, which curation may have taken out of recall.
        title="A session" if row["source__kind"] == Source.Kind.SESSION else row["source__title"],
        origin=Origin(row["origin"]),
        author=row["speaker"] or row["source__author__username"],
        at=row["at"] or row["source__created_at"],
        repository=row["source__repository__key"],
        environment=row["source__environment"] or None,
        url=url,
    )
