"""The wiki's operations. A page is trusted evidence, so only people write one."""

from functools import partial

from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from brains.core.schemas import Input
from memory.wiki import schemas, selectors, services, topics

_reading = partial(Operation, right=Right.READ, surfaces=NOT_MCP, reads_only=True)
_curating = partial(Operation, right=Right.CURATE, surfaces=NOT_MCP)

LIST_PAGES = _reading(
    name="page.list",
    summary="List the wiki's pages, in the order of their tree.",
    input=schemas.ListPagesInput,
    output=schemas.PagesOutput,
    handler=selectors.list_pages,
)

INSPECT_PAGE = _reading(
    name="page.inspect",
    summary="Read a page, or one of its revisions, with the pages that link to it.",
    input=schemas.InspectPageInput,
    output=schemas.PageDetailOutput,
    handler=selectors.inspect_page,
)

PAGE_HISTORY = _reading(
    name="page.history",
    summary="List a page's revisions, newest first.",
    input=schemas.PageHistoryInput,
    output=schemas.PageHistoryOutput,
    handler=selectors.show_history,
)

DIFF_PAGE = _reading(
    name="page.diff",
    summary="Show what changed between two revisions of a page.",
    input=schemas.DiffPageInput,
    output=schemas.PageDiffOutput,
    handler=selectors.diff_page,
)

PREVIEW_PAGE = _reading(
    name="page.preview",
    summary="Render Markdown as a page would show it.",
    input=schemas.PreviewInput,
    output=schemas.PreviewOutput,
    handler=selectors.preview_page,
)

CREATE_PAGE = _curating(
    name="page.create",
    summary="Add a page to the wiki.",
    input=schemas.CreatePageInput,
    output=schemas.SavedPageOutput,
    handler=services.create_page,
)

UPDATE_PAGE = _curating(
    name="page.update",
    summary="Save a page's next revision, unless someone else has saved one meanwhile.",
    input=schemas.UpdatePageInput,
    output=schemas.SavedPageOutput,
    handler=services.update_page,
)

RESTORE_PAGE = _curating(
    name="page.restore",
    summary="Bring back an earlier revision, or a deleted page, as a new revision.",
    input=schemas.RestorePageInput,
    output=schemas.SavedPageOutput,
    handler=services.restore_page,
)

MOVE_PAGE = _curating(
    name="page.move",
    summary="Move a page, with those under it, to another parent.",
    input=schemas.MovePageInput,
    output=schemas.PageOutput,
    handler=services.move_page,
)

DELETE_PAGE = _curating(
    name="page.delete",
    summary="Take a page out of the wiki and out of recall. Its history stays.",
    input=schemas.DeletePageInput,
    output=schemas.PageOutput,
    handler=services.delete_page,
)

LIST_TOPICS = _reading(
    name="topic.list",
    summary="List the repositories, folders and subjects that current claims are about.",
    input=Input,
    output=schemas.TopicsOutput,
    handler=topics.list_topics,
)

INSPECT_TOPIC = _reading(
    name="topic.inspect",
    summary="Gather the current claims of a repository, folder or subject, with citations.",
    input=schemas.InspectTopicInput,
    output=schemas.TopicDetailOutput,
    handler=topics.inspect_topic,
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
