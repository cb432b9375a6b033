from typing import Any

from brains.actors import Right
from brains.operation import EVERYWHERE, NOT_MCP, Operation
from memory.claims.schemas import ClaimOutput
from memory.usage import schemas, selectors, services

FEEDBACK = Operation(
    name="memory.feedback",
    summary="Say that a claim helped, or is outdated or wrong, which sends it to Review.",
    input=schemas.FeedbackInput,
    output=ClaimOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=services.give_feedback,
)

USAGE = Operation(
    name="memory.usage",
    summary="Show what hooks add to a session, which claims are used, and which nobody needs.",
    input=schemas.UsageInput,
    output=schemas.UsageOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.show_usage,
    reads_only=True,
)

ALL: tuple[Operation[Any, Any], ...] = (FEEDBACK, USAGE)
