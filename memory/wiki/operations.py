"""The wiki's operations. A page is trusted evidence, so only people write one."""

from functools import partial

from brains.core.actors import Right
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from brains.core.schemas import Input
from memory.wiki import attachments, browsing, edits, schemas, selectors, services, topics

_reading = partial(Operation, right=Right.READ, surfaces=NOT_MCP, reads_only=True)
_curating = partial(Operation, right=Right.CURATE, surfaces=NOT_MCP)

LIST_PAGES = _reading(
    name="page.list",
    summary="List the wiki's pages in the order of their tree, or search their titles.",
    surfaces=EVERYWHERE,
    input=schemas.ListPagesInput,
    output=schemas.PagesOutput,
    handler=browsing.list_pages,
)

LIST_CHILDREN = _reading(
    name="page.children",
    summary="List one branch of the wiki's tree: the pages directly under a page.",
    input=schemas.ListChildrenInput,
    output=schemas.ChildrenOutput,
    handler=browsing.list_children,
)

FIND_PAGES = _reading(
    name="page.find",
    summary="Find pages by a part of their title, each with the link that names it.",
    input=schemas.FindPagesInput,
    output=schemas.FoundPagesOutput,
    handler=browsing.find_pages,
)

INSPECT_PAGE = _reading(
    name="page.inspect",
    summary="Read a page, or one of its revisions, with the pages that link to it.",
    surfaces=EVERYWHERE,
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

MERGE_PAGE = _reading(
    name="page.merge",
    summary="Merge an edit with the revisions saved since it began, and show what overlaps.",
    input=schemas.MergePageInput,
    output=schemas.MergedPageOutput,
    handler=edits.merge_page,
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
    summary="Save a page's next revision. If others were saved meanwhile, merge or refuse.",
    input=schemas.UpdatePageInput,
    output=schemas.SavedPageOutput,
    handler=services.update_page,
)

TICK_TASK = _curating(
    name="page.tick",
    summary="Tick or untick one task of a page, whatever else has changed on it.",
    input=schemas.TickTaskInput,
    output=schemas.SavedPageOutput,
    handler=services.tick_task,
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

ADD_ATTACHMENT = _curating(
    name="attachment.add",
    summary="Attach a file to a page. A document's text becomes searchable.",
    input=schemas.AddAttachmentInput,
    output=schemas.AddedAttachmentOutput,
    before_transaction=attachments.read_upload,
    handler=attachments.add_attachment,
)

LIST_ATTACHMENTS = _reading(
    name="attachment.list",
    summary="List the files that are attached to a page.",
    input=schemas.ListAttachmentsInput,
    output=schemas.AttachmentsOutput,
    handler=attachments.list_attachments,
)

FETCH_ATTACHMENT = _reading(
    name="attachment.fetch",
    summary="Download an attached file.",
    input=schemas.FetchAttachmentInput,
    output=schemas.FetchedAttachmentOutput,
    handler=attachments.fetch_attachment,
)

REMOVE_ATTACHMENT = _curating(
    name="attachment.remove",
    summary="Take a file off its page and out of recall. It stays in the page's history.",
    input=schemas.RemoveAttachmentInput,
    output=schemas.AttachmentOutput,
    handler=attachments.remove_attachment,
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
    LIST_CHILDREN,
    FIND_PAGES,
    INSPECT_PAGE,
    PAGE_HISTORY,
    DIFF_PAGE,
    PREVIEW_PAGE,
    MERGE_PAGE,
    CREATE_PAGE,
    UPDATE_PAGE,
    TICK_TASK,
    RESTORE_PAGE,
    MOVE_PAGE,
    DELETE_PAGE,
    ADD_ATTACHMENT,
    LIST_ATTACHMENTS,
    FETCH_ATTACHMENT,
    REMOVE_ATTACHMENT,
    LIST_TOPICS,
    INSPECT_TOPIC,
)
