from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from tools.rules import schemas, services

LIST = Operation(
    name="rule.list",
    summary="List the limits on arguments, in the tool groups that you may use or manage.",
    input=schemas.ListRulesInput,
    output=schemas.RulesOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=services.list_rules,
    reads_only=True,
)

ADD = Operation(
    name="rule.add",
    summary="Limit an argument of a connection's tools. Needs Manage on its group.",
    input=schemas.AddRuleInput,
    output=schemas.RuleOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.add_rule,
)

REMOVE = Operation(
    name="rule.remove",
    summary="Lift a limit on an argument. Needs Manage on its connection's group.",
    input=schemas.RemoveRuleInput,
    output=schemas.RuleOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.remove_rule,
)

ALL = (LIST, ADD, REMOVE)
