"""`memory.inspect`: one claim in detail, or several in brief."""

from collections.abc import Collection, Container, Iterable
from itertools import dropwhile
from uuid import UUID

from django.db import transaction
from django.db.models import F, Prefetch
from django.utils import timezone

from brains.core.actors import Actor, Surface
from brains.core.errors import Invalid, NotFound
from brains.core.schemas import newest_first
from brains.core.scopes import resolve_scope
from memory.access import access_claim, curated_brain_ids, visible_claims, visible_sources
from memory.claims import schemas
from memory.claims.revising import lock_claims
from memory.links import link_to, resolve_id, short_id, short_link
from memory.models import (
    RECALLED,
    Anchor,
    Citation,
    Claim,
    Conflict,
    Feedback,
    Origin,
    Passage,
    ReasonCode,
    Revision,
    Use,
)
from recollect_client._shared.text import clip

_SURROUNDING = 200

_QUOTES_SHOWN = 2
_QUOTE_CHARACTERS = 300


def list_claims(actor: Actor, payload: schemas.ListClaimsInput) -> schemas.ClaimsOutput:
    in_scope = resolve_scope(actor, payload).as_filter(actor)
    brain = actor.personal_brain if payload.personal else actor.brain
    claims = visible_claims(actor).filter(in_scope, brain=brain)
    if payload.pinned is not None:
        claims = claims.filter(pinned=payload.pinned)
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


def describe_in_detail(actor: Actor, claim_ids: Iterable[UUID]) -> list[schemas.ClaimDetailOutput]:
    """In the given order, and in a fixed number of queries."""
    ids = list(claim_ids)
    visible = visible_claims(actor).select_related("author", "brain", "repository")
    claims = visible.prefetch_related(
        Prefetch(
            "citations", Citation.objects.select_related("source__author", "passage__source__brain")
        ),
        "anchors",
        Prefetch("revisions", Revision.objects.select_related("user")),
        Prefetch("conflicts", Conflict.objects.filter(other__in=visible_claims(actor))),
        Prefetch("conflicts__other", visible),
        Prefetch(
            "challenges", Conflict.objects.filter(claim__in=visible.filter(status__in=RECALLED))
        ),
        Prefetch("challenges__claim", visible),
        Prefetch("feedback", Feedback.objects.select_related("user")),
    ).in_bulk(ids)
    cited = visible_sources(actor).filter(citations__claim__in=ids)
    readable = set(cited.values_list("pk", flat=True))
    return [
        schemas.ClaimDetailOutput(
            **dict(describe_claim(claim)),
            citations=[_describe_evidence(actor, row, readable) for row in claim.citations.all()],
            anchors=[describe_anchor(row) for row in claim.anchors.all()],
            possibly_outdated=any(row.is_gone for row in claim.anchors.all()),
            revisions=[_describe_revision(row) for row in _readable_revisions(actor, claim)],
            conflicts=[describe_claim(row.other) for row in claim.conflicts.all()],
            challengers=[describe_claim(row.claim) for row in claim.challenges.all()],
            disputed=claim.is_current and any(row.is_open_dispute for row in claim.feedback.all()),
            # Nothing checks a reason, so it must not carry one agent's words to another.
            feedback=[
                _describe_feedback(row)
                for row in claim.feedback.all()
                if row.user_id == actor.user.pk or not is_model_reading(actor)
            ],
        )
        for claim in (claims[claim_id] for claim_id in ids if claim_id in claims)
    ]


def _readable_revisions(actor: Actor, claim: Claim) -> Iterable[Revision]:
    """Leave out the drafts that failed a check, unless the reader could see them at the time."""
    revisions = claim.revisions.all()
    if claim.author_id == actor.user.pk or claim.brain_id in curated_brain_ids(actor):
        return revisions
    return dropwhile(lambda revision: revision.status != Claim.Status.ACTIVE, revisions)


def is_model_reading(actor: Actor) -> bool:
    """Return whether the answer goes to a model. Over MCP it does, whatever the token."""
    return actor.is_agent or actor.surface is Surface.MCP


def describe_claim(claim: Claim) -> schemas.ClaimOutput:
    return schemas.ClaimOutput(
        id=claim.pk,
        kind=Claim.Kind(claim.kind),
        text=claim.text,
        status=Claim.Status(claim.status),
        reason=claim.reason or None,
        reason_code=ReasonCode(claim.reason_code) if claim.reason_code else None,
        basis=claim.rests_on,
        applies_when=claim.applies_when or None,
        files=claim.files,
        standing=claim.standing,
        by_retired_rule=claim.by_retired_rule and not claim.reviewed_at,
        origin=Claim.Proposer(claim.origin),
        author=claim.author.username,
        personal=claim.brain.is_personal,
        repository=claim.repository.key if claim.repository else None,
        environment=claim.environment or None,
        folder=claim.folder or None,
        branch=claim.branch or None,
        subject=claim.subject or None,
        predicate=claim.predicate or None,
        value=claim.value or None,
        pinned=claim.pinned,
        revision=claim.revision,
        valid_from=claim.valid_from,
        valid_until=claim.valid_until,
        superseded_by=claim.superseded_by_id,
        replaces=claim.replaces_id,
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


def describe_anchor(anchor: Anchor) -> schemas.AnchorOutput:
    return schemas.AnchorOutput(
        id=anchor.pk,
        path=anchor.path,
        commit=anchor.commit or None,
        branch=anchor.branch or None,
        line=anchor.line,
        text=anchor.text,
        whole_lines=anchor.whole_lines,
        copies=anchor.copies,
        gone=anchor.is_gone,
    )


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
    if not quote or quote not in text:
        return "", ""
    before, _, after = text.partition(quote)
    if len(before) > _SURROUNDING:
        before = "…" + before[-_SURROUNDING:].split(" ", 1)[-1]
    if len(after) > _SURROUNDING:
        after = after[:_SURROUNDING].rsplit(" ", 1)[0] + "…"
    return before, after


def _describe_revision(revision: Revision) -> schemas.RevisionOutput:
    return schemas.RevisionOutput(
        number=revision.number,
        action=revision.action,
        text=revision.text,
        status=Claim.Status(revision.status),
        reason=revision.reason or None,
        user=revision.user.username if revision.user else None,
        created_at=revision.created_at,
    )


def _describe_feedback(feedback: Feedback) -> schemas.FeedbackOutput:
    return schemas.FeedbackOutput(
        user=feedback.user.username,
        by_agent=feedback.by_agent,
        verdict=Feedback.Verdict(feedback.verdict),
        reason=feedback.reason or None,
        dismissed=feedback.is_dismissed,
        at=feedback.created_at,
    )


def inspect_claims(actor: Actor, payload: schemas.InspectClaimInput) -> schemas.InspectedOutput:
    if payload.id:
        return schemas.InspectedOutput(
            **dict(_open(actor, [access_claim(actor, payload.id).pk])[0])
        )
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


def _open(actor: Actor, claim_ids: list[UUID]) -> list[schemas.ClaimDetailOutput]:
    claims = describe_in_detail(actor, claim_ids)
    # A person who browses or reviews claims does not show that any work needed them.
    if claims and is_model_reading(actor):
        record_use(actor, claim_ids, opened=True)
    return claims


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
