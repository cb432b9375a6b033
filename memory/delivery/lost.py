"""Memory in answers that a hook never handed to its agent: forget it, and send it again."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from memory.delivery.briefing import BRIEFINGS, add_headlines
from memory.delivery.parcels import Parcel
from memory.delivery.recipients import Recipient
from memory.delivery.services import hand_over
from memory.models import Delivery, Receipt
from memory.recall.items import load_claims
from memory.recall.services import Occasion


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
