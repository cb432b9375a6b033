from brains.core.actors import Right, Surface
from brains.core.operation import NOT_MCP, Operation
from brains.core.schemas import Input, Output
from runners.serving import schemas, services

LIST = Operation(
    name="runner.list",
    summary="List the named runners and your own, or all of them for a manager.",
    input=Input,
    output=schemas.RunnersOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=services.list_runners,
    reads_only=True,
)

REMOVE = Operation(
    name="runner.remove",
    summary="Remove a runner, and revoke its token.",
    input=schemas.RemoveInput,
    output=schemas.RunnerOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=services.remove_runner,
)

HELLO = Operation(
    name="runner.hello",
    summary="Register a runner's process.",
    input=schemas.HelloInput,
    output=Output,
    right=Right.SERVE_TOOLS,
    surfaces={Surface.REST},
    handler=services.say_hello,
)

GOODBYE = Operation(
    name="runner.goodbye",
    summary="Say that a runner's process is stopping.",
    input=schemas.RunnerInput,
    output=Output,
    right=Right.SERVE_TOOLS,
    surfaces={Surface.REST},
    handler=services.say_goodbye,
)

TARGETS = Operation(
    name="runner.targets",
    summary="List the servers that your runners could be asked to start.",
    input=Input,
    output=schemas.TargetsOutput,
    right=Right.SERVE_TOOLS,
    surfaces={Surface.REST},
    handler=services.list_targets,
    reads_only=True,
)

POLL = Operation(
    name="runner.poll",
    summary="Renew leases, and wait for calls to claim.",
    input=schemas.WorkInput,
    output=schemas.WorkOutput,
    right=Right.SERVE_TOOLS,
    surfaces={Surface.REST},
    handler=services.renew_leases,
    after_commit=services.await_work,
)

START = Operation(
    name="runner.start",
    summary="Ask whether a claimed call may be sent now.",
    input=schemas.StartCallInput,
    output=schemas.StartCallOutput,
    right=Right.SERVE_TOOLS,
    surfaces={Surface.REST},
    handler=services.start_call,
)

PROGRESS = Operation(
    name="runner.progress",
    summary="Pass on how far a running call has got.",
    input=schemas.ProgressInput,
    output=Output,
    right=Right.SERVE_TOOLS,
    surfaces={Surface.REST},
    handler=services.note_progress,
)

FINISH = Operation(
    name="runner.finish",
    summary="Hand in a call's outcome. Handing it in again does no harm.",
    input=schemas.FinishCallInput,
    output=schemas.FinishCallOutput,
    right=Right.SERVE_TOOLS,
    surfaces={Surface.REST},
    handler=services.finish_call,
)

REPORT = Operation(
    name="runner.report",
    summary="Hand in the tools that a server lists, or why it lists none.",
    input=schemas.ListingInput,
    output=Output,
    right=Right.SERVE_TOOLS,
    surfaces={Surface.REST},
    handler=services.report_listing,
)

ALL = (LIST, REMOVE, HELLO, GOODBYE, TARGETS, POLL, START, PROGRESS, FINISH, REPORT)
