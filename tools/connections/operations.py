from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from brains.core.schemas import Input
from tools.connections import schemas, services

LIST = Operation(
    name="connection.list",
    summary="List the connected MCP servers, with their health.",
    input=Input,
    output=schemas.ConnectionsOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=services.list_connections,
    reads_only=True,
)

INSPECT = Operation(
    name="connection.inspect",
    summary="Show a connection and its tools. Needs any right on its group.",
    input=schemas.InspectConnectionInput,
    output=schemas.ConnectionDetailOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=services.inspect_connection,
    reads_only=True,
)

CREATE = Operation(
    name="connection.create",
    summary="Connect an MCP server, and discover its tools.",
    input=schemas.CreateConnectionInput,
    output=schemas.ToolsOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    before_transaction=services.probe_new,
    handler=services.create,
    after_commit=services.await_discovery,
)

UPDATE = Operation(
    name="connection.update",
    summary="Change a connection. Needs Manage on its group.",
    input=schemas.UpdateConnectionInput,
    output=schemas.ToolsOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    before_transaction=services.check_new_address,
    handler=services.update,
    after_commit=services.await_discovery,
)

REFRESH = Operation(
    name="connection.refresh",
    summary="Discover a connection's tools again. Needs Manage on its group.",
    input=schemas.ConnectionInput,
    output=schemas.ToolsOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.refresh,
    after_commit=services.await_discovery,
)

APPROVE = Operation(
    name="connection.approve",
    summary="Pin tools' definitions as they are now. Needs Manage on their group.",
    input=schemas.ApproveInput,
    output=schemas.ToolsOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.approve,
)

WITHHOLD = Operation(
    name="connection.withhold",
    summary="Take tools' approval back. Needs Manage on their group.",
    input=schemas.WithholdInput,
    output=schemas.ToolsOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.withhold,
)

DELETE = Operation(
    name="connection.delete",
    summary="Remove a connection and its credential. Needs Manage on its group.",
    input=schemas.ConnectionInput,
    output=schemas.ToolsOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.delete,
)

ALL = (LIST, INSPECT, CREATE, UPDATE, REFRESH, APPROVE, WITHHOLD, DELETE)
