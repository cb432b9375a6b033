"""Loading ranked entries as the items that a caller sees."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from brains.actors import Actor
from memory.access import visible_claims, visible_passages
from memory.claims.schemas import CitationOutput
from memory.claims.selectors import describe_citation
from memory.links import link_to
from memory.models import Claim, Origin, Passage, Source
from memory.recall.pool import Candidate
from memory.recall.schemas import Item
from recollect_client.text import clip

_PASSAGE_CHARACTERS = 2000
_CITATIONS_SHOWN = 5


class Found(NamedTuple):
    subject: Claim | Passage
    item: Item
    scores: dict[str, float]


def load_candidates(actor: Actor, candidates: Sequence[Candidate]) -> dict[Candidate, Found]:
    """The index holds only copies of who may see what, so the originals are asked again."""
    subjects: dict[object, Claim | Passage] = {}
    if claim_ids := [each.claim_id for each in candidates if each.claim_id]:
        claims = with_item_details(visible_claims(actor).filter(pk__in=claim_ids))
        subjects |= {claim.pk: claim for claim in claims}
    if passage_ids := [each.passage_id for each in candidates if each.passage_id]:
        passages = (
            visible_passages(actor)
            .filter(pk__in=passage_ids, entry__isnull=False)
            .select_related("entry", "source__author", "source__brain", "source__repository")
        )
        subjects |= {passage.pk: passage for passage in passages}
    return {
        each: as_found(subject, {"total": each.total, **each.scores})
        for each in candidates
        if (subject := subjects.get(each.claim_id or each.passage_id))
    }


def with_item_details(claims: QuerySet[Claim]) -> QuerySet[Claim]:
    return claims.select_related("author", "brain", "repository").prefetch_related("citations")


def as_found(subject: Claim | Passage, scores: dict[str, float]) -> Found:
    item = _claim_item(subject) if isinstance(subject, Claim) else _passage_item(subject)
    return Found(subject, item, scores)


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


def _passage_item(passage: Passage) -> Item:
    source, url = passage.source, link_to(passage)
    text = clip(passage.entry.excerpt or passage.text, _PASSAGE_CHARACTERS)
    ref = passage.ref or source.ref or None
    return Item(
        id=f"{source.pk}:{passage.position}",
        kind="passage",
        text=text,
        status=None,
        citations=[CitationOutput(source=source.pk, ref=ref, quote=text, url=url)],
        # A session's title is its first prompt, which curation may have taken out of recall.
        title="A session" if source.kind == Source.Kind.SESSION else source.title,
        origin=Origin(passage.origin),
        author=passage.speaker or source.author.username,
        at=passage.at or source.created_at,
        repository=source.repository.key if source.repository else None,
        environment=source.environment or None,
        url=url,
    )
