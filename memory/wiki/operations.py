"""The wiki's operations. A page is trusted evidence, so only people write one."""

from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from brains.core.schemas import Input
from memory.wiki import schemas, selectors, services, topics

LIST_PAGES = Operation(
    name="page.list",
    summary="List the wiki's pages, in the order of their tree.",
    input=schemas.ListPagesInput,
    output=schemas.PagesOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.list_pages,
    reads_only=True,
)

INSPECT_PAGE = Operation(
    name="page.inspect",
    summary="Read a page, or one of its revisions, with the pages that link to it.",
    input=schemas.InspectPageInput,
    output=schemas.PageDetailOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.inspect_page,
    reads_only=True,
)

PAGE_HISTORY = Operation(
    name="page.history",
    summary="List a page's revisions, newest first.",
    input=schemas.PageHistoryInput,
    output=schemas.PageHistoryOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.show_history,
    reads_only=True,
)

DIFF_PAGE = Operation(
    name="page.diff",
    summary="Show what changed between two revisions of a page.",
    input=schemas.DiffPageInput,
    output=schemas.PageDiffOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.diff_page,
    reads_only=True,
)

PREVIEW_PAGE = Operation(
    name="page.preview",
    summary="Render Markdown as a page would show it.",
    input=schemas.PreviewInput,
    output=schemas.PreviewOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=selectors.preview_page,
    reads_only=True,
)

CREATE_PAGE = Operation(
    name="page.create",
    summary="Add a page to the wiki.",
    input=schemas.CreatePageInput,
    output=schemas.SavedPageOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.create_page,
)

UPDATE_PAGE = Operation(
    name="page.update",
    summary="Save a page's next revision, unless someone else has saved one meanwhile.",
    input=schemas.UpdatePageInput,
    output=schemas.SavedPageOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.update_page,
)

RESTORE_PAGE = Operation(
    name="page.restore",
    summary="Bring back an earlier revision, or a deleted page, as a new revision.",
    input=schemas.RestorePageInput,
    output=schemas.SavedPageOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.restore_page,
)

MOVE_PAGE = Operation(
    name="page.move",
    summary="Move a page, with those under it, to another parent.",
    input=schemas.MovePageInput,
    output=schemas.PageOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.move_page,
)

DELETE_PAGE = Operation(
    name="page.delete",
    summary="Take a page out of the wiki and out of recall. Its history stays.",
    input=schemas.DeletePageInput,
    output=schemas.PageOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.delete_page,
)

LIST_TOPICS = Operation(
    name="topic.list",
    summary="List the repositories, folders and subjects that current claims are about.",
    input=Input,
    output=schemas.TopicsOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=topics.list_topics,
    reads_only=True,
)

INSPECT_TOPIC = Operation(
    name="topic.inspect",
    summary="Gather the current claims of a repository, folder or subject, with citations.",
    input=schemas.InspectTopicInput,
    output=schemas.TopicDetailOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=topics.inspect_topic,
    reads_only=True,
)

ALL = (
    LIST_PAGES,
    INSPECT_PAGE,
    PAGE_HISTORY,
    DIFF_PAGE,
    PREVIEW_PAGE,
    CREATE_PAGE,
    UPDATE_PAGE,
    RESTORE_PAGE,
    MOVE_PAGE,
    DELETE_PAGE,
    LIST_TOPICS,
    INSPECT_TOPIC,
)
