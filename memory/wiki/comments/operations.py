"""The operations on comments. Any reader may write one, so no agent is ever given one to read."""

from functools import partial

from brains.core.actors import Right
from brains.core.operation import NOT_MCP, Operation
from memory.wiki.comments import schemas, selectors, services

_for_people = partial(Operation, right=Right.ACCOUNT, surfaces=NOT_MCP)

LIST_COMMENTS = _for_people(
    name="comment.list",
    summary="List a page's open or resolved threads of comments.",
    input=schemas.ListCommentsInput,
    output=schemas.ThreadsOutput,
    handler=selectors.list_threads,
    reads_only=True,
)

FIND_PEOPLE = _for_people(
    name="comment.people",
    summary="Find the members whom a comment can mention.",
    input=schemas.FindPeopleInput,
    output=schemas.PeopleOutput,
    handler=selectors.find_people,
    reads_only=True,
)

ADD_COMMENT = _for_people(
    name="comment.add",
    summary="Comment on a page, or reply. Those whom it mentions are told if they may read it.",
    input=schemas.AddCommentInput,
    output=schemas.ChangedCommentOutput,
    handler=services.add_comment,
)

EDIT_COMMENT = _for_people(
    name="comment.edit",
    summary="Change the text of your own comment.",
    input=schemas.EditCommentInput,
    output=schemas.ChangedCommentOutput,
    handler=services.edit_comment,
)

DELETE_COMMENT = _for_people(
    name="comment.delete",
    summary="Delete your own comment or, as a manager, anyone's. Its replies stay.",
    input=schemas.CommentInput,
    output=schemas.ChangedCommentOutput,
    handler=services.delete_comment,
)

RESOLVE_THREAD = _for_people(
    name="comment.resolve",
    summary="Resolve or reopen a comment's thread.",
    input=schemas.ResolveThreadInput,
    output=schemas.ChangedCommentOutput,
    handler=services.resolve_thread,
)

DISMISS_NOTICE = _for_people(
    name="comment.dismiss",
    summary="Take a comment out of your inbox.",
    input=schemas.CommentInput,
    output=schemas.ChangedCommentOutput,
    handler=services.dismiss_notice,
)

ALL = (
    LIST_COMMENTS,
    FIND_PEOPLE,
    ADD_COMMENT,
    EDIT_COMMENT,
    DELETE_COMMENT,
    RESOLVE_THREAD,
    DISMISS_NOTICE,
)
