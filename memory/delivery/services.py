"""Deliver memory for each hook event. `room` is the bytes that the hook's answer has left.

A prompt goes from `deliver_for_prompt` to `prompts.match_prompt`, which lists what shares its words
(`search.ranking`) and picks the strong matches. They are added to a block, which is recorded.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.template.defaultfilters import pluralize

from memory.delivery.briefing import BRIEFINGS, add_briefing, add_headlines, add_news, is_briefed
from memory.delivery.prompts import MOST_ITEMS, Prompt, match_prompt
from memory.delivery.recipients import HookBlock, Recipient
from memory.llm.backlog import describe_stall
from memory.models import Delivery, Receipt
from memory.recall.items import Hit, load_claims
from memory.recall.packing import size_of
from memory.recall.services import Occasion
from memory.search.sql import prefer_indexes

# The client adds its reminder to a briefing.
_REMINDER_BYTES = 250


@prefer_indexes()
def deliver_at_start(recipient: Recipient, *, context_was_lost: bool, room: int) -> list[HookBlock]:
    """Brief the agent. One that resumes with its briefing gets only what is new."""
    if context_was_lost:
        recipient.receipts().update(in_context=False)
    block = _empty_briefing(recipient, room)
    if not recipient.subagent:
        block.add_note(describe_stall(recipient.actor.brain))
    if context_was_lost or not is_briefed(recipient):
        add_briefing(recipient, block)
    else:
        add_news(recipient, block, besides=[])
    return _record(recipient, block)


@prefer_indexes()
def deliver_for_prompt(
    recipient: Recipient, prompt: Prompt | None, *, room: int
) -> list[HookBlock]:
    """Deliver the prompt's matches and what is new, after the briefing if that never arrived."""
    budget, late = recipient.actor.brain.prompt_bytes, []
    if not is_briefed(recipient):
        briefing = _empty_briefing(recipient, room - min(budget, room // 3))
        add_briefing(recipient, briefing)
        if briefing.whole or briefing.headlines:
            late = _record(recipient, briefing)
            room -= briefing.spent
    hits = recipient.with_rivals(match_prompt(recipient, prompt))[:MOST_ITEMS] if prompt else []
    block = HookBlock(min(room, budget), occasion=Occasion.PROMPT)
    add_news(recipient, block, besides=[hit.claim for hit in hits if hit.claim])
    for hit in hits:
        block.add_whole_or_headline(hit)
    return [*late, *_record(recipient, block)]


def deliver_for_action(
    recipient: Recipient, occasion: Occasion, hits: Sequence[Hit], *, room: int
) -> list[HookBlock]:
    """Deliver the matches for a file or command, as headlines where they do not fit whole."""
    block = HookBlock(min(room, recipient.actor.brain.action_bytes), occasion=occasion)
    distinct = recipient.with_rivals(list({hit.item.id: hit for hit in hits}.values()))
    unplaced = [hit.claim for hit in distinct if not block.add_whole(hit)]
    if ids := [claim.pk for claim in unplaced if claim]:
        add_headlines(recipient, block, list(recipient.unknown_claims().filter(pk__in=ids)))
    return _record(recipient, block)


def summarize(blocks: Sequence[HookBlock]) -> str:
    """Return one line for the user on what the agent was given, or nothing."""
    whole = [hit for block in blocks for hit in block.whole]
    counts = Counter[str](hit.item.kind if hit.claim else "passage" for hit in whole)
    counts["headline"] = sum(len(block.headlines) for block in blocks)
    parts = [
        f"{count} {kind}{pluralize(count, 'es' if kind == 'fix' else 's')}"
        for kind, count in counts.items()
        if count
    ]
    return f"Recollect recalled {', '.join(parts)}." if parts else ""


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


def resend_claims(recipient: Recipient, lost: LostMemory, *, room: int) -> list[HookBlock]:
    """Deliver the lost claims that the agent may still be given, and has not had since."""
    if not (lost.claims or lost.headlines):
        return []
    block = HookBlock(room, occasion=Occasion.RESENT)
    unread = load_claims(recipient.unread_claims().filter(pk__in=lost.claims))
    for hit in recipient.with_rivals(unread):
        block.add_whole_or_headline(hit)
    missed = recipient.unknown_claims().filter(pk__in={*lost.headlines} - {*lost.claims})
    add_headlines(recipient, block, list(missed))
    return _record(recipient, block)


def _empty_briefing(recipient: Recipient, room: int) -> HookBlock:
    occasion = Occasion.SUBAGENT_START if recipient.subagent else Occasion.SESSION_START
    budget = recipient.actor.brain.briefing_bytes - _REMINDER_BYTES
    block = HookBlock(min(room, budget), occasion=occasion)
    if not recipient.has_bridge:
        block.add_note(f"Pass task={recipient.task_id} to Recollect's tools.")
    return block


def _record(recipient: Recipient, block: HookBlock) -> list[HookBlock]:
    """Store the delivery with its receipts, and return the block in a list unless it is empty.

    An empty briefing counts, since what is learned after it is news.
    """
    if not block.context and block.occasion not in BRIEFINGS:
        return []
    common = {"task_id": recipient.task_id, "occasion": block.occasion}
    delivery = Delivery.objects.create(
        key=recipient.request, subagent=recipient.subagent, size=size_of(block.context), **common
    )
    receipt = partial(Receipt, delivery=delivery, **common)
    whole = [
        receipt(claim=hit.claim, passage_id=hit.passage_id, scores=hit.rounded_scores)
        for hit in block.whole
    ]
    headlines = [receipt(claim=claim, is_headline=True) for claim in block.headlines]
    Receipt.objects.bulk_create(whole + headlines)
    return [block]
