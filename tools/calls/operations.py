from brains.core.actors import Right, Surface
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from tools.calls import discovery, schemas, selectors, services

_WITH_TOKEN = frozenset({Surface.REST, Surface.MCP})

PROFILES = Operation(
    name="mcp.profiles",
    summary="List the team's tool groups that you may use, with their connections and limits.",
    input=schemas.ProfilesInput,
    output=schemas.ProfilesOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.list_profiles,
    reads_only=True,
)

DISCOVER = Operation(
    name="mcp.discover",
    summary="Search the team's tools that you may call, and get their schemas.",
    input=schemas.DiscoverInput,
    output=schemas.DiscoverOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=discovery.discover,
    reads_only=True,
)

CALL = Operation(
    name="mcp.call",
    summary="Call one of the team's tools, and wait for its result. Pass a request_id, so that a "
    "retry cannot run it twice.",
    input=schemas.CallInput,
    output=schemas.CallOutput,
    right=Right.USE_TOOLS,
    surfaces=_WITH_TOKEN,
    handler=services.request_call,
    after_commit=services.await_call,
    acts_outside=True,
)

READ = Operation(
    name="mcp.read",
    summary="Like mcp.call, for a tool that was approved as read-only. It refuses any other.",
    input=schemas.CallInput,
    output=schemas.CallOutput,
    right=Right.USE_TOOLS,
    surfaces=_WITH_TOKEN,
    handler=services.request_read,
    after_commit=services.await_call,
    acts_outside=True,
)

STATUS = Operation(
    name="mcp.status",
    summary="Show one of your calls, or wait for it to finish.",
    input=schemas.StatusInput,
    output=schemas.CallOutput,
    right=Right.READ,
    surfaces=_WITH_TOKEN,
    handler=services.show_status,
    reads_only=True,
)

CANCEL = Operation(
    name="mcp.cancel",
    summary="Cancel one of your calls. One that is running may still take effect.",
    input=schemas.CancelInput,
    output=schemas.CallOutput,
    right=Right.USE_TOOLS,
    surfaces=EVERYWHERE,
    handler=services.cancel,
    after_commit=services.await_cancellation,
)

RECONCILE = Operation(
    name="mcp.reconcile",
    summary="Settle an `unknown` call, from its late result or by a read-only tool.",
    input=schemas.ReconcileInput,
    output=schemas.ReconcileOutput,
    right=Right.USE_TOOLS,
    surfaces=_WITH_TOKEN,
    handler=services.reconcile,
    after_commit=services.await_check,
)

DECIDE = Operation(
    name="call.decide",
    summary="Approve or deny a call that waits for a person.",
    input=schemas.DecideCallInput,
    output=schemas.CallOutput,
    right=Right.ACCOUNT,
    surfaces={Surface.PORTAL},
    handler=services.decide,
)

LIST = Operation(
    name="call.list",
    summary="List your calls, and those of the groups that you manage, newest first.",
    input=schemas.LogInput,
    output=schemas.LogOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=selectors.list_calls,
    reads_only=True,
)

INSPECT = Operation(
    name="call.inspect",
    summary="Show a call from the log.",
    input=schemas.InspectCallInput,
    output=schemas.CallDetailOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=selectors.inspect_call,
    reads_only=True,
)

USAGE = Operation(
    name="call.usage",
    summary="Show the use, errors and latency of each tool, over the calls in your log.",
    input=schemas.CallUsageInput,
    output=schemas.CallUsageOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=selectors.show_usage,
    reads_only=True,
)

ALL = (PROFILES, DISCOVER, CALL, READ, STATUS, CANCEL, RECONCILE, DECIDE, LIST, INSPECT, USAGE)
