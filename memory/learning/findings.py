from collections.abc import Sequence
from dataclasses import dataclass

from memory.claims.evidence import Evidence
from memory.models import Claim, Passage


@dataclass(frozen=True)
class Finding:
    """What a rule saw in a session. It becomes a claim only through verification."""

    kind: Claim.Kind
    text: str
    evidence: Sequence[Evidence]

    @property
    def passages(self) -> list[Passage]:
        return [item.passage for item in self.evidence if item.passage]
