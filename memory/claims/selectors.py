"""Read claims for `memory.list` and `memory.inspect`, and describe them for any answer."""

from collections.abc import Collection, Container, Iterable
from itertools import dropwhile
from uuid import UUID

from django.db import transaction
from django.db.models import F, Prefetch
from django.utils import timezone

from brains.core.actors import Actor, Surface
from brains.core.errors import Invalid, NotFound
from brains.core.schemas import paginate
from brains.core.scopes import resolve_scope
from memory.access import access_claim, curated_brain_ids, visible_claims, visible_sources
from memory.claims import schemas
from memory.claims.revising import lock_claims
from memory.links import link_to, resolve_id, short_id, short_link
from memory.models import RECALLED, Anchor, Citation, Claim, Conflict, Origin, Passage, Revision
from memory.models.usage import Feedback, Use
from recollect_client._shared.text import clip

_SURROUNDING_CHARACTERS = 200
_QUOTES_SHOWN = 2
_QUOTE_CHARACTERS = 300


def list_claims(actor: Actor, payload: schemas.ListClaimsInput) -> schemas.ClaimsOutput:
    in_scope = resolve_scope(actor, payload).as_filter(actor)
    brain = actor.personal_brain if payload.personal else actor.brain
    filters = payload.model_dump(include={"pinned", "status", "kind"}, exclude_none=True)
    claims = visible_claims(actor).filter(in_scope, brain=brain, **filters)
    if payload.source:
        citations = Citation.objects.filter(source=payload.source)
        claims = claims.filter(pk__in=citations.values("claim"))
    page, cursor = paginate(claims.select_related("author", "brain", "repository"), payload)
    return schemas.ClaimsOutput(items=[describe_claim(claim) for claim in page], next=cursor)


def inspect_claims(actor: Actor, payload: schemas.InspectClaimInput) -> schemas.InspectedOutput:
    if payload.id:
        [claim] = _open(actor, [access_claim(actor, payload.id).pk])
        return schemas.InspectedOutput(**dict(claim))
    found, errors = [], []
    for given in dict.fromkeys(payload.ids or ()):
        try:
            found.append(resolve_id(visible_claims(actor), given.strip()))
        except (Invalid, NotFound) as error:
            errors.append(schemas.IdErrorOutput(id=given, message=error.message))
    claims = _open(actor, list(dict.fromkeys(found)))
    if not claims:
        reasons = dict.fromkeys(error.message for error in errors)
        raise NotFound(" ".join(["None of these ids names one claim.", *reasons]))
    # The API promises every field of a claim at the top of this answer, so the first stands there.
    first, *others = claims
    shortened = {"citations": first.citations[:_QUOTES_SHOWN], "revisions": []}
    return schemas.InspectedOutput(
        **dict(first) | shortened, others=[_in_brief(claim) for claim in others], errors=errors
    )


@transaction.atomic
def record_use(actor: Actor, claim_ids: Collection[UUID], *, opened: bool) -> None:
    """Count a use of each claim: once for a task, or without one, once for a user and day."""
    # Other writers save a claim's whole row, and would put the old count back.
    lock_claims(*actor.readable_brain_ids)
    now, scope = timezone.now(), actor.task_scope
    key = str(scope.task_id) if scope else f"{actor.user.pk}:{now.date()}"
    claims = visible_claims(actor).filter(pk__in=claim_ids)
    first_uses = list(claims.exclude(uses__key=key).values_list("pk", flat=True))
    Use.objects.bulk_create(Use(claim_id=claim_id, key=key) for claim_id in first_uses)
    Claim.objects.filter(pk__in=first_uses).update(use_count=F("use_count") + 1)
    claims.update(last_needed_at=now)
    if opened:
        Use.objects.filter(claim__in=claims, key=key).update(opened_at=now)


def describe_in_detail(actor: Actor, claim_ids: Iterable[UUID]) -> list[schemas.ClaimDetailOutput]:
    """Describe the visible ones of these claims, in order, with a fixed number of queries."""
    ids = list(claim_ids)
    visible = visible_claims(actor).select_related("author", "brain", "repository")
    citations = Citation.objects.select_related("source__author", "passage__source__brain")
    challenges = Conflict.objects.filter(claim__in=visible.filter(status__in=RECALLED))
    claims = visible.prefetch_related(
        Prefetch("citations", citations),
        "anchors",
        Prefetch("revisions", Revision.objects.select_related("user")),
        Prefetch("conflicts", Conflict.objects.filter(other__in=visible_claims(actor))),
        Prefetch("conflicts__other", visible),
        Prefetch("challenges", challenges),
        Prefetch("challenges__claim", visible),
        Prefetch("feedback", Feedback.objects.select_related("user")),
    ).in_bulk(ids)
    cited = visible_sources(actor).filter(citations__claim__in=ids)
    readable = set(cited.values_list("pk", flat=True))
    return [_in_detail(actor, claims[pk], readable) for pk in ids if pk in claims]


def describe_claim(claim: Claim) -> schemas.ClaimOutput:
    return schemas.ClaimOutput.model_validate(claim)


def describe_citation(citation: Citation) -> schemas.CitationOutput:
    # The claim's page shows the excerpt even to those who may not read the session behind it.
    return schemas.CitationOutput(
        source=citation.source_id,
        ref=citation.ref or None,
        quote=citation.quote,
        url=f"{citation.claim.url}#e{citation.pk}",
    )


def describe_anchor(anchor: Anchor) -> schemas.AnchorOutput:
    return schemas.AnchorOutput.model_validate(anchor)


def _open(actor: Actor, claim_ids: list[UUID]) -> list[schemas.ClaimDetailOutput]:
    """Describe the claims in detail, and count a use of each if a model reads them."""
    claims = describe_in_detail(actor, claim_ids)
    # A person who browses or reviews claims does not show that any work needed them.
    if claims and _is_model_reading(actor):
        record_use(actor, claim_ids, opened=True)
    return claims


def _is_model_reading(actor: Actor) -> bool:
    """Return whether the answer goes to a model. Over MCP it does, whatever the token."""
    return actor.is_agent or actor.surface is Surface.MCP


def _in_detail(actor: Actor, claim: Claim, readable: Container[UUID]) -> schemas.ClaimDetailOutput:
    feedback = list(claim.feedback.all())
    is_disputed = claim.is_current and any(row.is_open_dispute for row in feedback)
    if _is_model_reading(actor):
        # Nothing checks a reason, so it must not carry one agent's words to another.
        feedback = [row for row in feedback if row.user_id == actor.user.pk]
    return schemas.ClaimDetailOutput(
        **dict(describe_claim(claim)),
        citations=[_describe_evidence(actor, row, readable) for row in claim.citations.all()],
        anchors=[describe_anchor(row) for row in claim.anchors.all()],
        possibly_outdated=any(row.is_gone for row in claim.anchors.all()),
        revisions=list(map(schemas.RevisionOutput.model_validate, _revisions(actor, claim))),
        conflicts=[describe_claim(row.other) for row in claim.conflicts.all()],
        challengers=[describe_claim(row.claim) for row in claim.challenges.all()],
        disputed=is_disputed,
        feedback=[schemas.FeedbackOutput.model_validate(row) for row in feedback],
    )


def _revisions(actor: Actor, claim: Claim) -> Iterable[Revision]:
    """Return the revisions, without drafts that failed a check unless the reader saw them."""
    revisions = claim.revisions.all()
    if claim.author_id == actor.user.pk or claim.brain_id in curated_brain_ids(actor):
        return revisions
    return dropwhile(lambda revision: revision.status != Claim.Status.ACTIVE, revisions)


def _describe_evidence(
    actor: Actor, citation: Citation, readable: Container[UUID]
) -> schemas.EvidenceOutput:
    passage = citation.passage if citation.source_id in readable else None
    # The text around a quote may be outside content, or withdrawn, so no agent gets it here.
    before, after = _around(citation.quote, passage.text if passage and not actor.is_agent else "")
    return schemas.EvidenceOutput(
        **dict(describe_citation(citation)),
        id=citation.pk,
        gone=citation.is_gone,
        corrected=citation.is_corrected,
        kind=Passage.Kind(citation.kind) if citation.kind else None,
        origin=Origin(citation.origin) if citation.origin else None,
        succeeded=citation.succeeded,
        author=citation.source.author.username if citation.source else None,
        at=citation.at,
        passage_url=link_to(passage) if passage else None,
        before=before,
        after=after,
    )


def _around(quote: str, text: str) -> tuple[str, str]:
    """Return the text before and after a quote, cut between words."""
    if not quote or quote not in text:
        return "", ""
    before, _, after = text.partition(quote)
    if len(before) > _SURROUNDING_CHARACTERS:
        before = "…" + before[-_SURROUNDING_CHARACTERS:].split(" ", 1)[-1]
    if len(after) > _SURROUNDING_CHARACTERS:
        after = after[:_SURROUNDING_CHARACTERS].rsplit(" ", 1)[0] + "…"
    return before, after


def _in_brief(claim: schemas.ClaimDetailOutput) -> schemas.BriefClaimOutput:
    # A bare quote has no room for its origin, so one that would need a warning is left out.
    quotes = [
        clip(citation.quote, _QUOTE_CHARACTERS)
        for citation in claim.citations
        if citation.origin not in (None, Origin.OUTSIDE) and citation.quote not in claim.text
    ]
    return schemas.BriefClaimOutput(
        id=short_id(claim.id),
        kind=claim.kind,
        status=claim.status,
        text=claim.text,
        author=claim.author,
        on=claim.valid_from.date(),
        url=short_link(str(claim.id)),
        basis=claim.basis,
        environment=claim.environment,
        folder=claim.folder,
        unmerged_branch=claim.branch,
        contradicted_by=[short_id(other.id) for other in (*claim.challengers, *claim.conflicts)],
        files=claim.files,
        quotes=quotes[:_QUOTES_SHOWN],
        reason=None if claim.status == Claim.Status.ACTIVE else claim.reason,
        superseded_by=short_id(claim.superseded_by) if claim.superseded_by else None,
        possibly_outdated=claim.possibly_outdated,
        disputed=claim.disputed,
    )
