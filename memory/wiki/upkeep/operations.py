"""The operations that keep pages current. Only people assign, review and dismiss."""

from functools import partial

from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from memory.wiki.upkeep import schemas, selectors, services

_curating = partial(Operation, output=schemas.UpkeepOutput, right=Right.CURATE, surfaces=NOT_MCP)

LIST_ATTENTION = Operation(
    name="page.attention",
    summary="List the pages that may be outdated, or are due for review.",
    input=schemas.ListAttentionInput,
    output=schemas.AttentionListOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.list_attention,
    reads_only=True,
)

ASSIGN_PAGE = _curating(
    name="page.assign",
    summary="Set a page's owner, and when it is to be reviewed.",
    input=schemas.AssignPageInput,
    handler=services.assign_page,
)

REVIEW_PAGE = _curating(
    name="page.review",
    summary="Record that you have reviewed a page, which moves its date for review on.",
    input=schemas.ReviewPageInput,
    handler=services.review_page,
)

DISMISS_MARK = _curating(
    name="page.dismiss",
    summary="Dismiss a mark that says a page may be outdated.",
    input=schemas.DismissMarkInput,
    handler=services.dismiss_mark,
)

ALL = (LIST_ATTENTION, ASSIGN_PAGE, REVIEW_PAGE, DISMISS_MARK)
