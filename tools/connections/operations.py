from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from brains.core.schemas import Input
from tools.connections import discovery, importing, linking, schemas, selectors, services

LIST = Operation(
    name="connection.list",
    summary="List the connected MCP servers, with their health.",
    input=Input,
    output=schemas.ConnectionsOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.list_connections,
    reads_only=True,
)

INSPECT = Operation(
    name="connection.inspect",
    summary="Show a connection and its tools. Needs any right on its group.",
    input=schemas.InspectConnectionInput,
    output=schemas.ConnectionDetailOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.inspect_connection,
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
    after_commit=discovery.await_discovery,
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
    after_commit=discovery.await_discovery,
)

REFRESH = Operation(
    name="connection.refresh",
    summary="Discover a connection's tools again. Needs Manage on its group.",
    input=schemas.ConnectionInput,
    output=schemas.ToolsOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.refresh,
    after_commit=discovery.await_discovery,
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

IMPORT = Operation(
    name="connection.import",
    summary="Make connections of the servers in a .mcp.json, or preview that.",
    input=schemas.ImportServersInput,
    output=schemas.ImportServersOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    before_transaction=importing.plan,
    handler=importing.import_servers,
    after_commit=importing.check_imported,
)

SET_KEY = Operation(
    name="connection.set_key",
    summary="Give your own API key for a connection. Needs Use or Manage on its group.",
    input=schemas.SetKeyInput,
    output=schemas.AccountOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    before_transaction=linking.store_key,
    handler=linking.set_key,
    after_commit=linking.try_account,
)

UNLINK = Operation(
    name="connection.unlink",
    summary="End an account's tokens or key. One that is not your own needs Manage.",
    input=schemas.UnlinkInput,
    output=schemas.AccountOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=linking.unlink,
)

ALL = (LIST, INSPECT, CREATE, UPDATE, REFRESH, APPROVE, WITHHOLD, DELETE, IMPORT, SET_KEY, UNLINK)
