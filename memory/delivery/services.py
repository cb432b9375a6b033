"""Deliver memory at each of a hook's moments. `room` is what the rest of its answer has left.

Memory in answers that a hook never handed to its agent: forget it, and send it again.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.template.defaultfilters import pluralize

from memory.delivery.briefing import BRIEFINGS, add_briefing, add_headlines, add_news, is_briefed
from memory.delivery.prompts import MOST_ITEMS, match_prompt
from memory.delivery.recipients import Parcel, Recipient, record
from memory.models import Delivery, Receipt
from memory.policies.selectors import describe_stall
from memory.recall.items import Found, load_claims
from memory.recall.services import Occasion
from memory.search.sql import prefer_indexes

# The client adds its reminder to a briefing.
_REMINDER_BYTES = 250


@prefer_indexes()
def deliver_at_start(recipient: Recipient, *, context_was_lost: bool, room: int) -> list[Parcel]:
    """Brief the agent. One that resumes with its briefing gets only what is new."""
    if context_was_lost:
        recipient.receipts().update(in_context=False)
    parcel = _empty_briefing(recipient, room)
    if not recipient.subagent:
        parcel.add_note(describe_stall(recipient.actor.brain))
    if context_was_lost or not is_briefed(recipient):
        add_briefing(recipient, parcel)
    else:
        add_news(recipient, parcel, besides=[])
    return hand_over(recipient, parcel)


@prefer_indexes()
def deliver_for_prompt(recipient: Recipient, prompt: str, *, room: int) -> list[Parcel]:
    """Deliver the prompt's matches and what is new, after the briefing if that never arrived."""
    budget, late = recipient.actor.brain.prompt_bytes, []
    if not is_briefed(recipient):
        briefing = _empty_briefing(recipient, room - min(budget, room // 3))
        add_briefing(recipient, briefing)
        if briefing.whole or briefing.headlines:
            late = hand_over(recipient, briefing)
            room -= briefing.spent
    found = recipient.with_rivals(match_prompt(recipient, prompt))[:MOST_ITEMS]
    parcel = Parcel(Occasion.PROMPT, min(room, budget))
    add_news(recipient, parcel, besides=[row.claim for row in found if row.claim])
    for row in found:
        parcel.add_whole_or_headline(row)
    return [*late, *hand_over(recipient, parcel)]


def deliver_for_action(
    recipient: Recipient, occasion: Occasion, found: Sequence[Found], *, room: int
) -> list[Parcel]:
    parcel = Parcel(occasion, min(room, recipient.actor.brain.action_bytes))
    distinct = recipient.with_rivals(list({row.item.id: row for row in found}.values()))
    unplaced = [row.claim for row in distinct if not parcel.add_whole(row)]
    if ids := [claim.pk for claim in unplaced if claim]:
        add_headlines(recipient, parcel, list(recipient.unknown_claims().filter(pk__in=ids)))
    return hand_over(recipient, parcel)


def summarize(parcels: Sequence[Parcel]) -> str:
    """Return one line for the user on what the agent was given, or nothing."""
    whole = [row for parcel in parcels for row in parcel.whole]
    counts = Counter[str](row.item.kind if row.claim else "passage" for row in whole)
    counts["headline"] = sum(len(parcel.headlines) for parcel in parcels)
    parts = [
        f"{count} {kind}{pluralize(count, 'es' if kind == 'fix' else 's')}"
        for kind, count in counts.items()
        if count
    ]
    return f"Recollect recalled {', '.join(parts)}." if parts else ""


def _empty_briefing(recipient: Recipient, room: int) -> Parcel:
    occasion = Occasion.SUBAGENT_START if recipient.subagent else Occasion.SESSION_START
    parcel = Parcel(occasion, min(room, recipient.actor.brain.briefing_bytes - _REMINDER_BYTES))
    parcel.add_note(f"Pass task={recipient.task_id} to Recollect's tools.")
    return parcel


def hand_over(recipient: Recipient, parcel: Parcel) -> list[Parcel]:
    if not parcel.context:
        return []
    record(recipient, parcel)
    return [parcel]


class LostMemory(NamedTuple):
    """What one agent missed. Passages are left out, since each was cut to suit its prompt."""

    briefing: bool = False
    claims: Sequence[UUID] = ()
    headlines: Sequence[UUID] = ()


def take_back_memory(task_id: UUID, keys: list[str], *, subagent: str) -> LostMemory:
    """Delete these deliveries with their receipts, and return what this agent missed in them."""
    deliveries = Delivery.objects.filter(task=task_id, key__in=keys)
    own = deliveries.filter(subagent=subagent)
    receipts = Receipt.objects.filter(
        delivery__in=own.exclude(occasion__in=BRIEFINGS), claim__isnull=False, in_context=True
    )
    rows = list(receipts.values_list("claim", "is_headline"))
    lost = LostMemory(
        briefing=own.filter(occasion__in=BRIEFINGS).exists(),
        claims=[claim for claim, is_headline in rows if not is_headline],
        headlines=[claim for claim, is_headline in rows if is_headline],
    )
    deliveries.delete()
    return lost


def resend_claims(recipient: Recipient, lost: LostMemory, *, room: int) -> list[Parcel]:
    """Deliver those that the agent may still be given, and has not had since."""
    if not (lost.claims or lost.headlines):
        return []
    parcel = Parcel(Occasion.RESENT, room)
    for row in recipient.with_rivals(
        load_claims(recipient.unread_claims().filter(pk__in=lost.claims))
    ):
        parcel.add_whole_or_headline(row)
    missed = recipient.unknown_claims().filter(pk__in={*lost.headlines} - {*lost.claims})
    add_headlines(recipient, parcel, list(missed))
    return hand_over(recipient, parcel)
