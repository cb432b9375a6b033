from typing import Any

from brains.activity import schemas, selectors
from brains.actors import Right
from brains.operation import NOT_MCP, Operation

LIST = Operation(
    name="activity.list",
    summary="List the Brain's audit log, newest first.",
    input=schemas.ListInput,
    output=schemas.EventsOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=selectors.list_events,
    reads_only=True,
)

ALL: tuple[Operation[Any, Any], ...] = (LIST,)
