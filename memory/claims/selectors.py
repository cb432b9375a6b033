from collections.abc import Container
from uuid import UUID

from brains.actors import Actor
from brains.pagination import newest_first
from brains.scopes import resolve_scope
from memory.access import access_claim, visible_claims, visible_sources
from memory.claims import schemas
from memory.links import link_to
from memory.models import Citation, Claim, Origin, Passage, Revision


def list_claims(actor: Actor, payload: schemas.ListClaimsInput) -> schemas.ClaimsOutput:
    in_scope = resolve_scope(actor, payload).as_filter(actor)
    claims = visible_claims(actor).filter(in_scope, brain=actor.brain)
    if payload.status:
        claims = claims.filter(status=payload.status)
    if payload.kind:
        claims = claims.filter(kind=payload.kind)
    if payload.source:
        claims = claims.filter(
            pk__in=Citation.objects.filter(source=payload.source).values("claim")
        )
    page, cursor = newest_first(claims.select_related("author", "brain", "repository"), payload)
    return schemas.ClaimsOutput(items=[describe_claim(claim) for claim in page], next=cursor)


def inspect_claim(actor: Actor, payload: schemas.InspectClaimInput) -> schemas.ClaimDetailOutput:
    claim = access_claim(actor, payload.id)
    citations = claim.citations.select_related("source__author", "passage__source__brain")
    cited = visible_sources(actor).filter(citations__claim=claim)
    readable = set(cited.values_list("pk", flat=True))
    return schemas.ClaimDetailOutput(
        **dict(describe_claim(claim)),
        citations=[_describe_evidence(citation, readable) for citation in citations],
        revisions=[_describe_revision(row) for row in claim.revisions.select_related("user")],
    )


def describe_claim(claim: Claim) -> schemas.ClaimOutput:
    return schemas.ClaimOutput(
        id=claim.pk,
        kind=Claim.Kind(claim.kind),
        text=claim.text,
        status=Claim.Status(claim.status),
        reason=claim.reason or None,
        origin=Claim.Proposer(claim.origin),
        author=claim.author.username,
        personal=claim.brain.is_personal,
        repository=claim.repository.key if claim.repository else None,
        environment=claim.environment or None,
        revision=claim.revision,
        valid_from=claim.valid_from,
        created_at=claim.created_at,
        url=link_to(claim),
    )


def describe_citation(citation: Citation) -> schemas.CitationOutput:
    # The claim's page shows the excerpt even to those who may not read the session behind it.
    return schemas.CitationOutput(
        source=citation.source_id,
        ref=citation.ref or None,
        quote=citation.quote,
        url=f"{link_to(citation.claim)}#e{citation.pk}",
    )


def _describe_evidence(citation: Citation, readable: Container[UUID]) -> schemas.EvidenceOutput:
    passage = citation.passage if citation.source_id in readable else None
    return schemas.EvidenceOutput(
        **dict(describe_citation(citation)),
        id=citation.pk,
        kind=Passage.Kind(citation.kind) if citation.kind else None,
        origin=Origin(citation.origin) if citation.origin else None,
        succeeded=citation.succeeded,
        author=citation.source.author.username if citation.source else None,
        at=citation.at,
        passage_url=link_to(passage) if passage else None,
    )


def _describe_revision(revision: Revision) -> schemas.RevisionOutput:
    return schemas.RevisionOutput(
        number=revision.number,
        text=revision.text,
        status=Claim.Status(revision.status),
        reason=revision.reason or None,
        user=revision.user.username if revision.user else None,
        created_at=revision.created_at,
    )
