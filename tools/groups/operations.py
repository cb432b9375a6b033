from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from brains.core.schemas import Input
from tools.groups import schemas, services

LIST = Operation(
    name="group.list",
    summary="List the tool groups, and who holds which right on each.",
    input=Input,
    output=schemas.GroupsOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=services.list_groups,
    reads_only=True,
)

CREATE = Operation(
    name="group.create",
    summary="Create a tool group. You get Manage and Share on it, but not Use.",
    input=schemas.SetGroupInput,
    output=schemas.GroupOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.create_group,
)

UPDATE = Operation(
    name="group.update",
    summary="Change a tool group's environment or policy. Needs Manage on it.",
    input=schemas.SetGroupInput,
    output=schemas.GroupOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.update_group,
)

DELETE = Operation(
    name="group.delete",
    summary="Delete an empty tool group. Needs Manage on it.",
    input=schemas.GroupInput,
    output=schemas.GroupOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.delete_group,
)

GRANT = Operation(
    name="group.grant",
    summary="Give a user or team Use, Manage or Share on a tool group. Needs Share on it.",
    input=schemas.GrantInput,
    output=schemas.GrantsOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.grant,
)

REVOKE = Operation(
    name="group.revoke",
    summary="Take a right on a tool group away. Needs Share on it.",
    input=schemas.RevokeInput,
    output=schemas.GrantsOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.revoke,
)

ALL = (LIST, CREATE, UPDATE, DELETE, GRANT, REVOKE)
