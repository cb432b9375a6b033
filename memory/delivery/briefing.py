"""The briefing: standing rules in full, an open handover, and headlines of the other claims."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from posixpath import dirname

from django.db.models import F, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from memory.delivery.priority import by_priority
from memory.delivery.recipients import HookBlock, Recipient, headline_of
from memory.language.terms import topic_terms
from memory.models import Basis, Claim
from memory.recall.items import disputed_pairs, load_claims
from memory.recall.packing import one_line, render, size_of
from memory.recall.selection import without_overridden
from memory.recall.services import Occasion
from memory.search.sql import fetch

_MOST_RULES = 100
# More than fit. Those that are left over name the topics of what was left out.
_MOST_HEADLINES = 400
_HANDOVER_STAYS_OPEN = timedelta(days=30)
# Kept for the line that names what was left out.
_TOPICS_BYTES = 260
_MOST_NEWS = 8
_NEWS_BYTES = 1000
BRIEFINGS = (Occasion.SESSION_START, Occasion.SUBAGENT_START)

_MOST_TOPICS = 12
_WORD = re.compile(r"[^\W\d_][\w-]{3,30}")

# These are SQL because every prompt asks. The addition keeps the planner to the task's index.
_LAST_DELIVERY = """
    SELECT id, created_at FROM memory_delivery
    WHERE task_id = %s AND subagent = %s AND occasion = ANY(%s::text[]) ORDER BY id + 0 DESC LIMIT 1
"""
_IS_KEPT = f"""
    SELECT (SELECT count(*) = 0 FROM memory_receipt WHERE delivery_id = last.id AND NOT in_context)
    FROM ({_LAST_DELIVERY}) AS last
"""
# The upper bound tells the planner that few claims are new. It would otherwise read them all.
_NEW_CLAIMS = f"""
    SELECT claim.id FROM ({_LAST_DELIVERY}) AS last, LATERAL (
        SELECT id, task_id, kind FROM memory_claim
        WHERE brain_id = ANY(%s::bigint[]) AND coalesce(trusted_at, created_at) > last.created_at
            AND coalesce(trusted_at, created_at) < 'infinity'
        OFFSET 0
    ) AS claim
    WHERE task_id IS DISTINCT FROM %s AND kind <> '{Claim.Kind.HANDOVER}'
        AND (SELECT partition_id FROM memory_entry WHERE claim_id = claim.id) = ANY(%s::bigint[])
"""


def add_briefing(recipient: Recipient, block: HookBlock) -> None:
    """Fill the block with rules, the handover and headlines, and name what is left out."""
    if not recipient.corpus.claim_partitions:
        return
    claims = recipient.local_claims()
    every_rule = load_claims(_rules(recipient, claims)[:_MOST_RULES])
    rules = recipient.with_rivals(without_overridden(every_rule, [recipient.folder]))
    ruled = [hit.item.id for hit in (*every_rule, *rules)]
    rest = claims.exclude(kind=Claim.Kind.HANDOVER).exclude(pk__in=ruled)
    others, count = by_priority(recipient, rest, limit=_MOST_HEADLINES)
    handover = [] if recipient.subagent else load_claims(_open_handover(recipient, claims))
    spare = min(_TOPICS_BYTES, block.room // 4)

    # A rule is worth more than another rule's quote, which its link still shows.
    with_quote = sum(size_of(render(hit.item)) for hit in rules) < block.room // 2
    unplaced = [
        hit.claim for hit in rules if not block.add_whole(hit, spare=spare, with_quote=with_quote)
    ]
    for hit in handover:
        if not block.add_whole(hit, spare=spare + block.room // 3 * bool(others)):
            unplaced.insert(0, hit.claim)
    left_out = add_headlines(recipient, block, [*filter(None, unplaced), *others], spare=spare)
    if missing := len(left_out) + count - len(others):
        opening = f"Left out: {missing} more. memory.recall finds them"
        block.add_note(_name_topics(opening, left_out, room=block.room - 1))


def add_headlines(
    recipient: Recipient, block: HookBlock, claims: Sequence[Claim], *, spare: int = 0
) -> list[Claim]:
    """Add the headlines that fit, a newer rival just before the older. Return the other claims."""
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
        if not block.add_headline(claim, spare=spare, is_disputed=claim.pk in disputed)
    ]


def is_briefed(recipient: Recipient) -> bool:
    """Return whether a briefing has reached the agent since it last lost its context."""
    return fetch(_IS_KEPT, [recipient.task_id, recipient.subagent, list(BRIEFINGS)]) == [(True,)]


def add_news(recipient: Recipient, block: HookBlock, *, besides: list[Claim]) -> None:
    """Announce the claims that other sessions have made since the agent last heard of any."""
    last = [recipient.task_id, recipient.subagent, [*BRIEFINGS, Occasion.PROMPT]]
    scope = [recipient.actor.readable_brain_ids, recipient.task_id]
    rows = fetch(_NEW_CLAIMS, [*last, *scope, recipient.corpus.claim_partitions])
    # Most prompts find nothing new, and the full check costs as much as a recall.
    if not (ids := {pk for (pk,) in rows}.difference(claim.pk for claim in besides)):
        return
    news = recipient.local_claims().filter(pk__in=ids).order_by("-valid_from")
    is_rule = dict(news.annotate(is_rule=_is_rule(recipient)).values_list("pk", "is_rule"))
    count, spare, rules = len(is_rule), max(block.room - _NEWS_BYTES, 0), []
    if any(is_rule.values()):
        rules = load_claims(_rules(recipient, Claim.objects.filter(pk__in=is_rule))[:_MOST_NEWS])
    ruled = {hit.item.id for hit in rules}
    others = [pk for pk in is_rule if str(pk) not in ruled][:_MOST_NEWS]
    latest = list(Claim.objects.filter(pk__in=others).order_by("-valid_from"))
    for hit in recipient.with_rivals(rules):
        count -= block.add_whole_or_headline(hit, spare=spare)
    count -= len(latest) - len(add_headlines(recipient, block, latest, spare=spare))
    if count > 0:
        block.add_note(f"New and left out: {count} more. memory.recall finds them.")


def _rules(recipient: Recipient, claims: QuerySet[Claim]) -> QuerySet[Claim]:
    rules = claims.filter(_is_rule(recipient))
    return rules.order_by("-pinned", F("repository").asc(nulls_last=True), "-valid_from")


def _is_rule(recipient: Recipient) -> Q:
    """Match the claims that hold for all work. An agent's finding counts only once reviewed."""
    about_the_user = Q(brain=recipient.actor.personal_brain) & (
        Q(kind=Claim.Kind.PREFERENCE) | ~Q(predicate="")
    )
    is_standing = Q(standing=True) & (Q(basis=Basis.PERSON) | Q(reviewed_at__isnull=False))
    return about_the_user | is_standing | Q(pinned=True)


def _open_handover(recipient: Recipient, claims: QuerySet[Claim]) -> QuerySet[Claim]:
    """Return the latest handover of this branch, or else the user's own latest."""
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


def _name_topics(opening: str, claims: Sequence[Claim], *, room: int) -> str:
    """Continue a sentence with the commonest topics of these claims, as far as there is room."""
    names = [_names_for(claim) for claim in claims]
    counts = Counter(name for own in names for name in own)
    topics = Counter(max(own, key=counts.__getitem__) for own in names if own)
    line, separator = opening, ". Topics: "
    for topic, _ in topics.most_common(_MOST_TOPICS):
        if size_of(longer := line + separator + one_line(topic)) < room:
            line, separator = longer, ", "
    return f"{line}."


def _names_for(claim: Claim) -> list[str]:
    """Return its subject, or else its folders, or else the telling words of its headline."""
    if claim.subject:
        return [claim.subject]
    if folders := [folder for path in claim.files if (folder := dirname(path))]:
        return list(dict.fromkeys(f"{folder}/" for folder in folders))
    words = dict.fromkeys(_WORD.findall(headline_of(claim).lower()))
    # A headline often opens with an activity, such as "changing", and then names its subject.
    return [word for word in words if topic_terms(word) and not word.endswith("ing")]
