"""The operation that writes a handover."""

from brains.core.actors import Right
from brains.core.operation import EVERYWHERE, Operation
from memory.claims import schemas
from memory.learning.handovers import hand_over

HANDOVER = Operation(
    name="memory.handover",
    summary="Write a handover for the next session. Given only `task`, it lists commits and files.",
    input=schemas.HandoverInput,
    output=schemas.ContributeOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=hand_over,
)

ALL = (HANDOVER,)
