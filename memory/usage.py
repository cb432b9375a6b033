"""Feedback on claims, and the report of what a Brain's memory costs and how it is used."""

from datetime import datetime, timedelta

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Sum
from django.utils import timezone
from pydantic import Field

from brains import audit
from brains.core.actors import Actor, Right
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from brains.core.schemas import Output, PageInput, WriteInput, paginate
from memory.access import access_claim, visible_claims_here
from memory.claims.revising import lock_claims
from memory.claims.schemas import ClaimOutput
from memory.claims.selectors import describe_claim, record_use
from memory.curation.schemas import Reason
from memory.delivery.briefing import BRIEFINGS
from memory.links import ClaimId
from memory.models import RECALLED, Claim, Delivery, Feedback, Receipt, open_disputes
from memory.recall.services import Occasion

_MOST_LISTED = 5


class FeedbackInput(WriteInput):
    id: ClaimId
    verdict: Feedback.Verdict
    reason: Reason | None = Field(None, description="What you saw, for the person who reviews it.")


class UsageInput(PageInput):
    """`cursor` and `limit` page through the idle claims."""

    days: int = Field(30, ge=1, le=3650, description="The period of the figures.")
    idle_days: int = Field(90, ge=30, le=3650, description="How long an idle claim was not needed.")


class CostOutput(Output):
    occasion: str
    label: str
    deliveries: int
    bytes: int
    bytes_per_session: int


class CountedClaimOutput(ClaimOutput):
    count: int


class CountedClaimsOutput(Output):
    total: int = Field(description="How many claims there are.")
    items: list[CountedClaimOutput] = Field(description="Those with the highest counts.")


class IdleClaimsOutput(Output):
    total: int
    items: list[ClaimOutput]
    next: str | None


class UsageOutput(Output):
    days: int
    idle_days: int
    sessions: int = Field(description="The tasks to which hooks delivered memory.")
    bytes_per_session: int
    costs: list[CostOutput]
    opened: CountedClaimsOutput
    helped: CountedClaimsOutput
    disputed: CountedClaimsOutput = Field(description="Those still in Review, however old.")
    idle: IdleClaimsOutput


def show_usage(actor: Actor, payload: UsageInput) -> UsageOutput:
    """Report cost and use. Sessions appear only in sums, and claims only if the actor sees them."""
    now = timezone.now()
    since = now - timedelta(days=payload.days)
    deliveries = Delivery.objects.filter(task__brain=actor.brain, created_at__gte=since)
    sessions = deliveries.values("task").distinct().count()
    costs = _costs(deliveries, sessions or 1)
    claims = visible_claims_here(actor).select_related("author", "brain", "repository")
    helped = Q(feedback__verdict=Feedback.Verdict.HELPED, feedback__created_at__gte=since)
    disputed = Q(feedback__in=open_disputes(), status__in=RECALLED)
    idle = _idle(actor, claims, now - timedelta(days=payload.idle_days))
    page, cursor = paginate(idle, payload)
    return UsageOutput(
        days=payload.days,
        idle_days=payload.idle_days,
        sessions=sessions,
        bytes_per_session=round(sum(cost.bytes for cost in costs) / (sessions or 1)),
        costs=costs,
        opened=_most_counted(claims.filter(uses__opened_at__gte=since), "uses"),
        helped=_most_counted(claims.filter(helped), "feedback"),
        disputed=_most_counted(claims.filter(disputed), "feedback"),
        idle=IdleClaimsOutput(
            total=idle.count(), items=[describe_claim(claim) for claim in page], next=cursor
        ),
    )


def _costs(deliveries: QuerySet[Delivery], sessions: int) -> list[CostOutput]:
    sums = deliveries.values_list("occasion").annotate(count=Count("pk"), total=Sum("size"))
    labels = dict(Occasion.choices)
    return [
        CostOutput(
            occasion=occasion,
            label=str(labels.get(occasion, occasion)),
            deliveries=count,
            bytes=total,
            bytes_per_session=round(total / sessions),
        )
        for occasion, count, total in sums.order_by("-total", "occasion")
    ]


def _most_counted(claims: QuerySet[Claim], relation: str) -> CountedClaimsOutput:
    """Count for each claim the related rows that `claims` was filtered by."""
    counted = claims.annotate(times=Count(relation)).order_by("-times", "-created_at")
    return CountedClaimsOutput(
        total=counted.count(),
        items=[
            CountedClaimOutput(**dict(describe_claim(claim)), count=claim.times)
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


def give_feedback(actor: Actor, payload: FeedbackInput) -> ClaimOutput:
    """Store the user's verdict in place of their earlier one. The claim keeps its status."""
    lock_claims(*actor.readable_brain_ids)
    claim = access_claim(actor, payload.id)
    said = {"verdict": payload.verdict, "reason": payload.reason or ""}
    # Saying the same again does not bring back what a reviewer has dismissed.
    is_dismissed = claim.feedback.filter(user=actor.user, is_dismissed=True, **said).exists()
    Feedback.objects.update_or_create(
        claim=claim,
        user=actor.user,
        defaults={
            **said,
            "task_id": actor.task_scope.task_id if actor.task_scope else None,
            "by_agent": actor.is_agent,
            "is_dismissed": is_dismissed,
            "created_at": timezone.now(),
        },
    )
    if payload.verdict == Feedback.Verdict.HELPED:
        record_use(actor, [claim.pk], opened=False)
    audit.record(actor, "memory.feedback", claim, verdict=payload.verdict.value)
    return describe_claim(claim)


FEEDBACK = Operation(
    name="memory.feedback",
    summary="Say that a claim helped, or is outdated or wrong, which sends it to Review.",
    input=FeedbackInput,
    output=ClaimOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=give_feedback,
)

USAGE = Operation(
    name="memory.usage",
    summary="Show what hooks add to a session, which claims are used, and which nobody needs.",
    input=UsageInput,
    output=UsageOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=show_usage,
    reads_only=True,
)

ALL = (FEEDBACK, USAGE)
