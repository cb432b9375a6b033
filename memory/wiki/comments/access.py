"""Who may see a comment, and who can be told of one."""

from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from brains.access import visible_brains
from brains.core.actors import Actor
from brains.core.errors import NotFound
from brains.models import Brain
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


def members_of(brain: Brain) -> QuerySet[User]:
    """Return the active users who own the Brain or hold a role, their own or a team's."""
    in_teams = User.objects.filter(groups__in=brain.group_roles.values("group"))
    has_role = Q(pk__in=brain.user_roles.values("user")) | Q(pk__in=in_teams)
    return User.objects.filter(Q(pk=brain.owner_id) if brain.is_personal else has_role).filter(
        is_active=True
    )


def readers_of(brain: Brain) -> QuerySet[User]:
    """Return all who may read the Brain's pages: its members, and superusers if it is shared."""
    superusers = User.objects.filter(is_active=True, is_superuser=True)
    return members_of(brain) if brain.is_personal else members_of(brain) | superusers


def notices_awaiting(user: User) -> QuerySet[CommentNotice]:
    """Return the notices that a user has not dealt with, of pages that they may still read."""
    return CommentNotice.objects.filter(
        user=user,
        is_done=False,
        comment__page__deleted_at=None,
        comment__page__brain__in=visible_brains(user),
    )
