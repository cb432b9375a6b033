"""One block of memory for a hook: filled within a budget, then recorded as handed over."""

from dataclasses import dataclass, field

from django.utils.text import Truncator

from memory.delivery.recipients import Recipient
from memory.links import short_id
from memory.models import Claim, Delivery, Receipt
from memory.recall.items import Found
from memory.recall.packing import CLOSING, OPENING, one_line, render, room_for_mark, size_of
from memory.recall.services import Occasion

_HEADLINE_CHARACTERS = 120
_HEADLINES_TITLE = "Headlines. Before work that one bears on, open it: memory.inspect ids=[…]\n"


@dataclass
class Parcel:
    occasion: Occasion
    budget: int
    whole: list[Found] = field(default_factory=list)
    headlines: list[Claim] = field(default_factory=list)
    _notes: str = ""
    _items: str = ""
    _index: str = ""
    spent: int = size_of(OPENING + CLOSING)

    @property
    def room(self) -> int:
        return self.budget - self.spent

    @property
    def context(self) -> str:
        body = self._items + self._index + self._notes
        return OPENING + body + CLOSING if body else ""

    def add_whole(self, found: Found, *, spare: int = 0, with_quote: bool = True) -> bool:
        """Add an item if that leaves `spare` bytes, and return whether it did."""
        block = render(found.item, with_quote=with_quote)
        if fits := self._spend(size_of(block) + room_for_mark(found.item), spare):
            self.whole.append(found)
            self._items += block
        return fits

    def add_headline(self, claim: Claim, *, spare: int = 0, is_disputed: bool = False) -> bool:
        marks = {
            "unverified": claim.status == Claim.Status.UNVERIFIED,
            "disputed": is_disputed,
            f"unmerged, on {one_line(claim.branch)}": claim.branch,
            f"in {one_line(claim.folder)}/": claim.folder,
        }
        mark = "".join(f" ({text})" for text, applies in marks.items() if applies)
        line = f"{short_id(claim.pk)}{mark} {one_line(headline_of(claim))}\n"
        block = line if self.headlines else _HEADLINES_TITLE + line
        if fits := self._spend(size_of(block), spare):
            self.headlines.append(claim)
            self._index += block
        return fits

    def add_whole_or_headline(self, found: Found, *, spare: int = 0) -> bool:
        return self.add_whole(found, spare=spare) or bool(
            found.claim
            and self.add_headline(found.claim, spare=spare, is_disputed=found.item.disputed)
        )

    def add_note(self, text: str | None) -> None:
        """Add a line of the server's own at the end, if it fits."""
        if text and self._spend(size_of(line := f"{one_line(text)}\n"), 0):
            self._notes += line

    def _spend(self, size: int, spare: int) -> bool:
        if fits := size + spare <= self.room:
            self.spent += size
        return fits


def headline_of(claim: Claim) -> str:
    """Return `applies_when`, or else the claim's opening."""
    return Truncator(" ".join((claim.applies_when or claim.text).split())).chars(
        _HEADLINE_CHARACTERS
    )


def record(recipient: Recipient, parcel: Parcel) -> None:
    """Note what the recipient gets. If its hook reports the answer lost, the rows are deleted."""
    delivery = Delivery.objects.create(
        task_id=recipient.task_id,
        key=recipient.request,
        subagent=recipient.subagent,
        occasion=parcel.occasion,
        size=size_of(parcel.context),
    )
    common = {"task_id": recipient.task_id, "delivery": delivery, "occasion": parcel.occasion}
    Receipt.objects.bulk_create(
        [
            *(
                Receipt(claim=row.claim, passage_id=row.passage_id, scores=row.reasons, **common)
                for row in parcel.whole
            ),
            *(Receipt(claim=claim, is_headline=True, **common) for claim in parcel.headlines),
        ]
    )
