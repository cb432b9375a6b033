"""The status that a claim's evidence earns it."""

from collections.abc import Sequence
from typing import NamedTuple

from memory.claims.evidence import Evidence
from memory.models import Claim, Origin


class Verdict(NamedTuple):
    status: Claim.Status
    reason: str = ""


def judge(text: str, evidence: Sequence[Evidence], proposer: Claim.Proposer) -> Verdict:
    if any(item.passage is None for item in evidence):
        return Verdict(Claim.Status.HELD, "A quote does not occur in the evidence that it cites.")
    origins = {Origin(item.passage.origin) for item in evidence if item.passage}
    if any(origin.is_trusted for origin in origins):
        return Verdict(Claim.Status.ACTIVE)
    if Origin.OUTSIDE in origins:
        return Verdict(Claim.Status.HELD, "It rests only on outside content.")
    if proposer is Claim.Proposer.PERSON:
        return Verdict(Claim.Status.ACTIVE)
    return Verdict(Claim.Status.UNVERIFIED, "It rests only on what an agent wrote.")
