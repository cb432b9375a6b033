from brains.core.actors import Right, Surface
from brains.core.operation import Operation
from runners import backfill, hooks, pairing, schemas

DECIDE_PAIRING = Operation(
    name="pairing.decide",
    summary="Approve or deny a device that asks for a token to this Brain.",
    input=schemas.DecideInput,
    output=schemas.DecideOutput,
    right=Right.ACCOUNT,
    surfaces={Surface.PORTAL},
    handler=pairing.decide_pairing,
)

GIVE_CONTEXT = Operation(
    name="plugin.context",
    summary="Get the text that a hook adds to an agent's context.",
    input=schemas.ContextInput,
    output=schemas.ContextOutput,
    right=Right.READ,
    surfaces={Surface.REST},
    handler=hooks.give_context,
    atomic=False,
)

CAPTURE = Operation(
    name="plugin.capture",
    summary="Store a batch of a session's events. An event that is posted again is stored once.",
    input=schemas.CaptureInput,
    output=schemas.CaptureOutput,
    right=Right.CONTRIBUTE,
    surfaces={Surface.REST},
    handler=hooks.capture,
)

LIST_BACKFILLED = Operation(
    name="plugin.backfilled",
    summary="List your own backfilled sessions, with their tasks and sizes, latest first.",
    input=schemas.BackfilledInput,
    output=schemas.BackfilledOutput,
    right=Right.CONTRIBUTE,
    surfaces={Surface.REST},
    handler=backfill.list_backfilled,
    reads_only=True,
)

ALL = (DECIDE_PAIRING, GIVE_CONTEXT, CAPTURE, LIST_BACKFILLED)
