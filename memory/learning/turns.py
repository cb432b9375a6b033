from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from memory.language.sentences import sentences, without_pasted_text
from memory.language.stance import content_terms
from memory.learning.statements import statements_in
from memory.models import Passage

_LONGEST_REQUEST = 300


@dataclass
class Turn:
    prompt: Passage | None = None
    actions: list[Passage] = field(default_factory=list)
    reply: Passage | None = None

    @property
    def request(self) -> str:
        """The first sentence in which the user says what they want.

        Never one that is a claim of its own: that may be personal, or be withdrawn later.
        """
        if self.prompt is None:
            return ""
        claimed = [
            item.quote for found in statements_in(self.prompt, answer="") for item in found.evidence
        ]
        for sentence in sentences(without_pasted_text(self.prompt.text)):
            is_claimed = any(quote in sentence or sentence in quote for quote in claimed)
            if (
                not is_claimed
                and len(sentence) <= _LONGEST_REQUEST
                and len(sentence.split()) > 2
                and content_terms(sentence)
            ):
                return sentence
        return ""


def turns_of(passages: Sequence[Passage]) -> Iterator[Turn]:
    turn = Turn()
    for passage in passages:
        if passage.kind == Passage.Kind.PROMPT:
            yield turn
            turn = Turn(prompt=passage)
        elif passage.kind == Passage.Kind.REPLY:
            turn.reply = passage
            yield turn
            turn = Turn()
        else:
            turn.actions.append(passage)
    yield turn
