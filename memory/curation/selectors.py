"""Reads for curators: what needs a decision, how a claim came about, and who received it."""

from datetime import timedelta
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from brains.core.actors import Actor
from brains.core.schemas import paginate
from brains.core.scopes import resolve_scope
from memory.access import access_claim, visible_claims, visible_claims_here
from memory.claims.predicates import find_predicate, normalise_subject
from memory.claims.selectors import describe_in_detail
from memory.curation import schemas
from memory.models import RECALLED, RETIRED, Anchor, Change, Claim, Conflict, ReasonCode, Receipt
from memory.models.claims import Decision
from memory.models.usage import open_disputes
from memory.recall.services import Occasion
from memory.search.query import Channel

_LONGEST_HISTORY = 200
_DECISIONS_LISTED = 5


def awaiting_review(actor: Actor) -> QuerySet[Claim]:
    """Select the claims that are held, in conflict, outdated or disputed."""
    if_recalled = Q(claim=OuterRef("pk"), claim__status__in=RECALLED)
    outdated = Anchor.in_force.filter(if_recalled, is_gone=True)
    flagged = Exists(Conflict.objects.filter(claim=OuterRef("pk"))) | Exists(outdated)
    disputed = Exists(open_disputes().filter(if_recalled))
    waits = Q(status=Claim.Status.HELD) | Q(reason_code=ReasonCode.UNREVIEWED_FINDING)
    return visible_claims_here(actor).filter(waits | flagged | disputed)


def left_by_retired_rules(actor: Actor) -> QuerySet[Claim]:
    """Select the claims that hooks leave out until someone accepts them."""
    return visible_claims_here(actor).filter(RETIRED, status__in=RECALLED)


def list_for_review(actor: Actor, payload: schemas.ReviewInput) -> schemas.ReviewOutput:
    claims, waiting = visible_claims_here(actor), awaiting_review(actor)
    unverified = claims.filter(status=Claim.Status.UNVERIFIED)
    retired = left_by_retired_rules(actor)
    chosen = retired if payload.retired else unverified if payload.unverified else waiting
    page, cursor = paginate(chosen, payload)
    return schemas.ReviewOutput(
        items=describe_in_detail(actor, [claim.pk for claim in page]),
        next=cursor,
        waiting=waiting.count(),
        unverified=unverified.count(),
        retired=retired.count(),
        decisions=_recent_decisions(actor),
    )


def show_history(actor: Actor, payload: schemas.HistoryInput) -> schemas.HistoryOutput:
    claims = visible_claims(actor)
    if payload.id:
        claims = claims.filter(pk__in=_lineage(access_claim(actor, payload.id)))
    else:
        claims = claims.filter(resolve_scope(actor, payload).as_filter(actor)).exclude(predicate="")
        predicate = find_predicate(actor.brain, payload.predicate or "")
        if payload.predicate:
            claims = claims.filter(predicate=predicate.name) if predicate else claims.none()
        if payload.subject:
            subject = normalise_subject(payload.subject, None, actor.user.username)
            claims = claims.filter(subject=subject)
    newest = claims.order_by("-valid_from", "-created_at").values_list("pk", flat=True)
    return schemas.HistoryOutput(items=describe_in_detail(actor, newest[:_LONGEST_HISTORY])[::-1])


def list_receipts(actor: Actor, payload: schemas.ReceiptsInput) -> schemas.ReceiptsOutput:
    receipts = access_claim(actor, payload.id).receipts.select_related("task__user")
    page, cursor = paginate(receipts, payload)
    items = [
        schemas.ReceiptOutput(
            task=receipt.task_id,
            user=receipt.task.user.username,
            occasion=receipt.occasion,
            why=_explain(receipt),
            scores=receipt.scores,
            at=receipt.created_at,
        )
        for receipt in page
    ]
    return schemas.ReceiptsOutput(items=items, next=cursor)


def own_decisions(actor: Actor) -> QuerySet[Decision]:
    return Decision.objects.filter(brain=actor.brain, user=actor.user).order_by("-created_at")


def _recent_decisions(actor: Actor) -> list[schemas.DecisionOutput]:
    first = Change.objects.filter(decision=OuterRef("pk"), claim__in=visible_claims(actor))[:1]
    rows = (
        own_decisions(actor)
        .filter(Exists(first), undone_at=None, created_at__gt=timezone.now() - timedelta(days=1))
        .annotate(
            claim=Subquery(first.values("claim")),
            text=Subquery(first.values("claim__text")),
            others=Count("changes") - 1,
        )
        .values("id", "action", "claim", "text", "others", "created_at")
    )
    return [schemas.DecisionOutput(**row, at=row["created_at"]) for row in rows[:_DECISIONS_LISTED]]


def _explain(receipt: Receipt) -> str:
    channels = (f"{name} {score:.2f}" for name in Channel if (score := receipt.scores.get(name)))
    form = ["as a headline"] if receipt.is_headline else []
    return ", ".join([str(Occasion(receipt.occasion).label), *form, *channels])


def _lineage(claim: Claim) -> set[UUID]:
    """Return the ids of the claim, of all that it replaced and of all that replaced it."""
    found: set[UUID] = set()
    frontier = {claim.pk}
    while frontier and len(found) < _LONGEST_HISTORY:
        found |= frontier
        linked = Q(pk__in=frontier) | Q(superseded_by__in=frontier) | Q(replaces__in=frontier)
        links = Claim.objects.filter(linked).values_list("pk", "superseded_by", "replaces")
        frontier = {claim_id for link in links for claim_id in link if claim_id} - found
    return found
