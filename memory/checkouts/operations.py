from typing import Any

from brains.actors import Right, Surface
from brains.operation import Operation
from memory.checkouts import schemas, selectors, services

INSPECT = Operation(
    name="checkout.inspect",
    summary="List the branches, paths and anchors that a clone should look for.",
    input=schemas.InspectInput,
    output=schemas.InspectOutput,
    right=Right.CONTRIBUTE,
    surfaces={Surface.REST},
    handler=selectors.inspect_checkout,
    reads_only=True,
)

REPORT = Operation(
    name="checkout.report",
    summary="Say which branches were merged or abandoned, and where code has moved.",
    input=schemas.CheckoutReportInput,
    output=schemas.ReportOutput,
    right=Right.CONTRIBUTE,
    surfaces={Surface.REST},
    handler=services.report_checkout,
)

ALL: tuple[Operation[Any, Any], ...] = (INSPECT, REPORT)
