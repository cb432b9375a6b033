"""Who may see, resolve and delete a comment."""

from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import QuerySet

from brains.access import visible_brains
from brains.core.actors import Actor
from brains.core.errors import NotFound
from memory.access import visible_pages
from memory.models import Comment, CommentNotice


def visible_comments(actor: Actor) -> QuerySet[Comment]:
    return Comment.objects.filter(page__in=visible_pages(actor))


def access_comment(actor: Actor, comment_id: UUID) -> Comment:
    comments = visible_comments(actor).select_related("page__brain", "thread")
    if comment := comments.filter(pk=comment_id).first():
        return comment
    raise NotFound("There is no such comment in this Brain. It may have been deleted.")


def may_resolve(actor: Actor, first: Comment) -> bool:
    return actor.can_curate or first.author_id == actor.user.pk


def may_delete(actor: Actor, comment: Comment) -> bool:
    return actor.can_manage or comment.author_id == actor.user.pk


def notices_awaiting(user: User) -> QuerySet[CommentNotice]:
    """Return the notices that a user has not dealt with, of pages that they may still read."""
    return CommentNotice.objects.filter(
        user=user,
        is_done=False,
        comment__page__deleted_at=None,
        comment__page__brain__in=visible_brains(user),
    )
