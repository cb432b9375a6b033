"""The operations on indexed folders, snapshots and checkouts."""

from functools import partial

from brains.core.actors import Right, Surface
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from memory.trees import checkouts, schemas, selectors, services

_for_client = partial(Operation, right=Right.CONTRIBUTE, surfaces={Surface.REST})

OPEN = _for_client(
    name="tree.open",
    summary="Begin or resume a snapshot or a folder's indexing, and get what is stored.",
    input=schemas.OpenInput,
    output=schemas.OpenOutput,
    handler=services.open_tree,
)

UPDATE = _for_client(
    name="tree.update",
    summary="Store a batch of changed files, and drop removed ones.",
    input=schemas.UpdateInput,
    output=schemas.UpdateOutput,
    before_transaction=services.read_files,
    handler=services.update_tree,
)

FINISH = _for_client(
    name="tree.finish",
    summary="Link imports, learn, and send the claims that are outdated to review.",
    input=schemas.FinishInput,
    output=schemas.FinishOutput,
    handler=services.finish_tree,
)

INCLUDE = Operation(
    name="tree.include",
    summary="Drop one of a snapshot's excludes, whoever set it.",
    input=schemas.IncludeInput,
    output=schemas.IncludeOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=services.include_again,
)

FORGET = Operation(
    name="tree.forget",
    summary="Drop an indexed folder or a snapshot from the Brain.",
    input=schemas.TreeInput,
    output=schemas.ForgetOutput,
    right=Right.CONTRIBUTE,
    surfaces=NOT_MCP,
    handler=services.forget_tree,
)

STATS = Operation(
    name="source.stats",
    summary="Show what is indexed, and which files were skipped and why.",
    input=schemas.StatsInput,
    output=schemas.StatsOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.show_stats,
    reads_only=True,
)

INSPECT = _for_client(
    name="checkout.inspect",
    summary="List the branches, paths and anchors that a clone should look for.",
    input=schemas.InspectInput,
    output=schemas.InspectOutput,
    handler=checkouts.inspect_checkout,
    reads_only=True,
)

REPORT = _for_client(
    name="checkout.report",
    summary="Say which branches were merged or abandoned, and where code has moved.",
    input=schemas.CheckoutReportInput,
    output=schemas.ReportOutput,
    handler=checkouts.report_checkout,
)

ALL = (OPEN, UPDATE, FINISH, INCLUDE, FORGET, STATS, INSPECT, REPORT)
