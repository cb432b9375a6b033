"""The briefing: standing rules in full, an open handover, and headlines of the other claims."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from brains.prepared import Prepared, many, one
from memory.delivery.headlines import by_priority, name_topics
from memory.delivery.parcels import Parcel
from memory.delivery.recipients import Recipient
from memory.models import Basis, Claim, Delivery, Receipt
from memory.recall.disputes import disputed_pairs
from memory.recall.focus import without_overridden
from memory.recall.items import load_claims
from memory.recall.packing import render, size_of
from memory.recall.services import Occasion

_MOST_RULES = 100
_HANDOVER_STAYS_OPEN = timedelta(days=30)
# Kept for the line that names what was left out.
_TOPICS_BYTES = 260
_MOST_NEWS = 8
_NEWS_BYTES = 1000
BRIEFINGS = (Occasion.SESSION_START, Occasion.SUBAGENT_START)

_DELIVERIES = Delivery.objects.filter(task=one("task", "uuid"), subagent=one("subagent", "text"))
_LAST_BRIEFING = Prepared(
    _DELIVERIES.filter(occasion__in=BRIEFINGS)
    .annotate(is_lost=Exists(Receipt.objects.filter(delivery=OuterRef("pk"), in_context=False)))
    .order_by("-pk")
    .values_list("is_lost")[:1]
)
_LAST_TOLD = Prepared(
    _DELIVERIES.filter(occasion__in=[*BRIEFINGS, Occasion.PROMPT])
    .order_by("-pk")
    .values_list("created_at")[:1]
)
_KNOWN_SINCE = Coalesce("trusted_at", "created_at")
_ANY_SINCE = Prepared(
    Claim.objects.alias(known_since=_KNOWN_SINCE)
    .filter(brain__in=many("brains"), known_since__gt=one("since", "timestamptz"))
    .order_by()
    .values_list("pk")[:1]
)


def add_briefing(recipient: Recipient, parcel: Parcel) -> None:
    claims = recipient.local_claims()
    every_rule = load_claims(_rules(recipient, claims)[:_MOST_RULES])
    rules = recipient.with_rivals(without_overridden(every_rule, [recipient.folder]))
    ruled = [row.item.id for row in (*every_rule, *rules)]
    others, count = by_priority(
        recipient,
        claims.exclude(kind=Claim.Kind.HANDOVER).exclude(pk__in=ruled),
    )
    handover = [] if recipient.subagent else load_claims(_open_handover(recipient, claims))
    spare = min(_TOPICS_BYTES, parcel.room // 4)

    # A rule is worth more than another rule's quote, which its link still shows.
    with_quote = sum(size_of(render(row.item)) for row in rules) < parcel.room // 2
    unplaced = [
        row.claim for row in rules if not parcel.add_whole(row, spare=spare, with_quote=with_quote)
    ]
    for row in handover:
        if not parcel.add_whole(row, spare=spare + parcel.room // 3 * bool(others)):
            unplaced.insert(0, row.claim)
    left_out = add_headlines(recipient, parcel, [*filter(None, unplaced), *others], spare=spare)
    if left_out:
        opening = f"Left out: {len(left_out) + count - len(others)} more. memory.recall finds them"
        parcel.add_note(name_topics(opening, left_out, room=parcel.room - 1))


def add_headlines(
    recipient: Recipient, parcel: Parcel, claims: Sequence[Claim], *, spare: int = 0
) -> list[Claim]:
    """Add those that fit, with the newer of two rivals just before the older. Return the rest."""
    pairs = disputed_pairs(recipient.actor, claims)
    disputed = {claim_id for pair in pairs for claim_id in pair}
    places = {claim.pk: float(place) for place, claim in enumerate(claims)}
    for newer, older in pairs:
        if newer in places and older in places:
            first = min(places[newer], places[older])
            places[newer], places[older] = first, first + 0.5
    return [
        claim
        for claim in sorted(claims, key=lambda each: places[each.pk])
        if not parcel.add_headline(claim, spare=spare, is_disputed=claim.pk in disputed)
    ]


def is_briefed(recipient: Recipient) -> bool:
    """Return whether a briefing has reached the agent since it last lost its context."""
    return _LAST_BRIEFING.rows(task=recipient.task_id, subagent=recipient.subagent) == [(False,)]


def add_news(recipient: Recipient, parcel: Parcel, *, besides: list[Claim]) -> None:
    """Announce the claims that other sessions have made since the agent last heard of any."""
    told = _LAST_TOLD.rows(task=recipient.task_id, subagent=recipient.subagent)
    # Most prompts find nothing new, and the full query costs as much as a recall.
    if not (told and _ANY_SINCE.rows(brains=recipient.actor.readable_brain_ids, since=told[0][0])):
        return
    news = (
        recipient.local_claims()
        .alias(known_since=_KNOWN_SINCE)
        .filter(known_since__gt=told[0][0])
        .exclude(task=recipient.task_id)
        .exclude(kind=Claim.Kind.HANDOVER)
        .exclude(pk__in=[claim.pk for claim in besides])
    )
    if not (count := news.count()):
        return
    spare = max(parcel.room - _NEWS_BYTES, 0)
    rules = load_claims(_rules(recipient, news)[:_MOST_NEWS])
    others = news.exclude(pk__in=[row.item.id for row in rules]).order_by("-valid_from")
    latest = list(others[:_MOST_NEWS])
    for row in recipient.with_rivals(rules):
        count -= parcel.add_whole_or_headline(row, spare=spare)
    count -= len(latest) - len(add_headlines(recipient, parcel, latest, spare=spare))
    if count > 0:
        parcel.add_note(f"New and left out: {count} more. memory.recall finds them.")


def _rules(recipient: Recipient, claims: QuerySet[Claim]) -> QuerySet[Claim]:
    """Select what holds for all work. An agent's own finding is no rule until it is reviewed."""
    about_the_user = Q(brain=recipient.actor.personal_brain) & (
        Q(kind=Claim.Kind.PREFERENCE) | ~Q(predicate="")
    )
    is_rule = Q(standing=True) & (Q(basis=Basis.PERSON) | Q(reviewed_at__isnull=False))
    rules = claims.filter(about_the_user | is_rule | Q(pinned=True))
    return rules.order_by("-pinned", F("repository").asc(nulls_last=True), "-valid_from")


def _open_handover(recipient: Recipient, claims: QuerySet[Claim]) -> QuerySet[Claim]:
    """Select the latest one of this branch, or else the user's own latest."""
    handovers = recipient.claims().filter(
        kind=Claim.Kind.HANDOVER,
        pinned=False,
        valid_from__gt=timezone.now() - _HANDOVER_STAYS_OPEN,
    )
    scope = recipient.actor.task_scope
    if not (scope and scope.repositories):
        handovers = handovers.filter(repository=None)
    latest = (
        handovers.exclude(task=recipient.task_id)
        .alias(worked_on=Coalesce("task__session__branch", Value("")))
        .alias(is_here=Q(worked_on=recipient.branch))
        .filter(Q(is_here=True) | Q(author=recipient.actor.user))
        .order_by(F("repository").asc(nulls_last=True), "-is_here", "-valid_from")
    )
    return claims.filter(pk__in=latest.values("pk")[:1])
