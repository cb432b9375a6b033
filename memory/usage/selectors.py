"""A Brain's cost and use. Sessions appear only in sums, and claims only if the actor sees them."""

from datetime import datetime, timedelta

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from brains.actors import Actor
from brains.pagination import newest_first
from memory.access import visible_claims_here
from memory.claims.selectors import describe_claim
from memory.delivery.briefing import BRIEFINGS
from memory.models import RECALLED, Claim, Delivery, Feedback, Receipt, open_disputes
from memory.recall.services import Occasion
from memory.usage import schemas

_MOST_LISTED = 5


def show_usage(actor: Actor, payload: schemas.UsageInput) -> schemas.UsageOutput:
    now = timezone.now()
    since = now - timedelta(days=payload.days)
    deliveries = Delivery.objects.filter(task__brain=actor.brain, created_at__gte=since)
    sessions = deliveries.values("task").distinct().count()
    costs = _costs(deliveries, sessions or 1)
    claims = visible_claims_here(actor)
    claims = claims.select_related("author", "brain", "repository")
    helped = Q(feedback__verdict=Feedback.Verdict.HELPED, feedback__created_at__gte=since)
    disputed = Q(feedback__in=open_disputes(), status__in=RECALLED)
    idle = _idle(actor, claims, now - timedelta(days=payload.idle_days))
    page, cursor = newest_first(idle, payload)
    return schemas.UsageOutput(
        days=payload.days,
        idle_days=payload.idle_days,
        sessions=sessions,
        bytes_per_session=round(sum(cost.bytes for cost in costs) / (sessions or 1)),
        costs=costs,
        opened=_most(claims.filter(uses__opened_at__gte=since), "uses"),
        helped=_most(claims.filter(helped), "feedback"),
        disputed=_most(claims.filter(disputed), "feedback"),
        idle=schemas.IdleClaimsOutput(
            total=idle.count(), items=[describe_claim(claim) for claim in page], next=cursor
        ),
    )


def _costs(deliveries: QuerySet[Delivery], sessions: int) -> list[schemas.CostOutput]:
    sums = deliveries.values_list("occasion").annotate(count=Count("pk"), total=Sum("size"))
    labels = dict(Occasion.choices)
    return [
        schemas.CostOutput(
            occasion=occasion,
            label=str(labels.get(occasion, occasion)),
            deliveries=count,
            bytes=total,
            bytes_per_session=round(total / sessions),
        )
        for occasion, count, total in sums.order_by("-total", "occasion")
    ]


def _most(claims: QuerySet[Claim], relation: str) -> schemas.CountedClaimsOutput:
    """Count for each claim the related rows that `claims` was filtered by."""
    counted = claims.annotate(times=Count(relation)).order_by("-times", "-created_at")
    return schemas.CountedClaimsOutput(
        total=counted.count(),
        items=[
            schemas.CountedClaimOutput(**dict(describe_claim(claim)), count=claim.times)
            for claim in counted[:_MOST_LISTED]
        ],
    )


def _idle(actor: Actor, claims: QuerySet[Claim], since: datetime) -> QuerySet[Claim]:
    """Narrow to the claims that nobody has made, vouched for, opened or been sent since then."""
    sent = Receipt.objects.filter(claim=OuterRef("pk"), is_headline=False, created_at__gte=since)
    is_recent = (
        Q(created_at__gte=since)
        | Q(reviewed_at__gte=since)
        | Q(last_needed_at__gte=since)
        # A briefing is sent whatever the work is, so it shows no need.
        | Exists(sent.exclude(occasion__in=BRIEFINGS))
    )
    if actor.brain.is_personal:
        # They reach every session in the briefing, as standing rules do.
        claims = claims.exclude(kind=Claim.Kind.PREFERENCE)
    return claims.filter(status__in=RECALLED, pinned=False, standing=False).exclude(is_recent)
