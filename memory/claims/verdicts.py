"""A status with its reason, as checks and people give it to a claim."""

from typing import NamedTuple

from memory.models import Claim, Revision


class Verdict(NamedTuple):
    status: Claim.Status
    reason: str = ""
    code: str = ""  # A ReasonCode. A person's own reason has none.
    basis: str = ""  # Empty leaves the claim's basis as it is.

    @classmethod
    def of(cls, row: Claim | Revision) -> "Verdict":
        return cls(Claim.Status(row.status), row.reason, row.reason_code)


ACTIVE = Verdict(Claim.Status.ACTIVE)
