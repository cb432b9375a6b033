"""Write comments, and tell the people whom they concern."""

from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import Forbidden, Invalid, StateConflict, invalid_argument
from brains.core.schemas import scrub_written
from brains.core.throttling import throttle_rows
from memory.links import link_to
from memory.models import Comment, CommentNotice, Page
from memory.wiki.comments import markup, schemas
from memory.wiki.comments.access import access_comment, may_delete, may_resolve
from memory.wiki.locks import lock_live_page, lock_wiki
from memory.wiki.members import readers_of
from memory.wiki.services import SCRUBBED

_PER_MINUTE = 30
_NAMES_IN_WARNING = 5


def add_comment(actor: Actor, payload: schemas.AddCommentInput) -> schemas.ChangedCommentOutput:
    page = lock_live_page(actor, payload.page)
    own = Comment.objects.filter(author=actor.user)
    throttle_rows(own, "created_at", _PER_MINUTE, "You are commenting very quickly.")
    first = access_comment(actor, payload.reply_to).first if payload.reply_to else None
    if first and first.page_id != page.pk:
        raise invalid_argument("reply_to", "That comment is on another page.")
    comment = Comment(page=page, thread=first, author=actor.user)
    warnings = _store(comment, payload.text)
    if first:
        _set_resolved(actor, first, resolved=False)
        _notices_in(first).filter(user=actor.user).update(is_done=True)
        _tell_thread(comment)
    _require_room(page)
    audit.record(actor, "comment.add", page, comment=comment.pk)
    return _changed(comment, warnings)


def edit_comment(actor: Actor, payload: schemas.EditCommentInput) -> schemas.ChangedCommentOutput:
    comment = _lock(actor, payload.id)
    if comment.author_id != actor.user.pk:
        raise Forbidden("Only its author may edit a comment. Reply to it instead.")
    if not comment.text:
        raise StateConflict("That comment has been deleted. Write a new one.")
    if payload.text == comment.text:
        return _changed(comment, [])
    comment.edited_at = timezone.now()
    warnings = _store(comment, payload.text)
    audit.record(actor, "comment.edit", comment.page, comment=comment.pk)
    return _changed(comment, warnings)


def delete_comment(actor: Actor, payload: schemas.CommentInput) -> schemas.ChangedCommentOutput:
    comment = _lock(actor, payload.id)
    if not may_delete(actor, comment):
        raise Forbidden("Only its author or a manager may delete a comment.")
    remove_comment(comment)
    audit.record(actor, "comment.delete", comment.page, comment=comment.pk)
    return _changed(comment, [])


def remove_comment(comment: Comment) -> None:
    """Delete a comment with no check of rights. A thread's first stays, empty, for its replies."""
    comment.notices.all().delete()
    comment.text = ""
    comment.save(update_fields=["text"])
    for each in (comment, comment.first):
        Comment.objects.filter(pk=each.pk, text="", replies=None).delete()


def resolve_thread(
    actor: Actor, payload: schemas.ResolveThreadInput
) -> schemas.ChangedCommentOutput:
    first = _lock(actor, payload.id).first
    if not may_resolve(actor, first):
        raise Forbidden("Only a writer, or whoever began a thread, may resolve or reopen it.")
    _set_resolved(actor, first, resolved=payload.resolved)
    if not payload.resolved:
        _require_room(first.page)
    return _changed(first, [])


def dismiss_notice(actor: Actor, payload: schemas.CommentInput) -> schemas.ChangedCommentOutput:
    comment = access_comment(actor, payload.id)
    comment.notices.filter(user=actor.user).update(is_done=True)
    return _changed(comment, [])


def _lock(actor: Actor, comment_id: UUID) -> Comment:
    lock_wiki(actor.brain.pk)
    return access_comment(actor, comment_id)


def _store(comment: Comment, written: str) -> list[str]:
    """Save a comment with this text, tell those whom it mentions, and return warnings."""
    if len(written) > (limit := schemas.COMMENT_CHARACTERS):
        raise Invalid(f"A comment holds {limit:,} characters at most. Shorten it.")
    comment.text = scrub_written(written).strip()
    if not comment.text:
        raise Invalid("There is no text: the comment is empty, or all of it is private.")
    comment.save()
    warnings = [SCRUBBED] if comment.text != written else []
    if unknown := sorted(_tell_mentioned(comment))[:_NAMES_IN_WARNING]:
        names = ", ".join(f"@{name}" for name in unknown)
        warnings.append(f"Not told, since nobody of that name may read this page: {names}.")
    return warnings


def _tell_mentioned(comment: Comment) -> set[str]:
    """Make the notices match the comment's mentions. Return the names that are no reader's."""
    names = markup.names_in(comment.text)
    readers = readers_of(comment.page.brain).annotate(name=Lower("username"))
    named = dict(readers.filter(name__in=names).values_list("pk", "name"))
    comment.notices.filter(is_mention=True).exclude(user__in=named).delete()
    comment.notices.filter(is_mention=False, user__in=named).update(is_mention=True, is_done=False)
    notices = [
        CommentNotice(comment=comment, user_id=key, is_mention=True)
        for key in named.keys() - {comment.author_id}
    ]
    CommentNotice.objects.bulk_create(notices, ignore_conflicts=True)
    return names - set(named.values())


def _tell_thread(reply: Comment) -> None:
    """Tell the others who wrote in a reply's thread, unless it mentions them anyway."""
    authors = Comment.objects.filter(Q(pk=reply.thread_id) | Q(thread=reply.thread_id))
    others = readers_of(reply.page.brain).exclude(pk=reply.author_id)
    notices = [
        CommentNotice(comment=reply, user=user, is_mention=False)
        for user in others.filter(pk__in=authors.exclude(text="").values("author"))
    ]
    CommentNotice.objects.bulk_create(notices, ignore_conflicts=True)


def _set_resolved(actor: Actor, first: Comment, *, resolved: bool) -> None:
    if resolved == bool(first.resolved_at):
        return
    first.resolved_at = timezone.now() if resolved else None
    first.resolved_by = actor.user if resolved else None
    first.save(update_fields=["resolved_at", "resolved_by"])
    if resolved:
        _notices_in(first).update(is_done=True)
    action = "comment.resolve" if resolved else "comment.reopen"
    audit.record(actor, action, first.page, comment=first.pk)


def _notices_in(first: Comment) -> QuerySet[CommentNotice]:
    return CommentNotice.objects.filter(Q(comment=first) | Q(comment__thread=first))


def _require_room(page: Page) -> None:
    """Refuse, and so roll back, a change that has left too many comments open."""
    unresolved = page.comments.filter(resolved_at=None, thread__resolved_at=None)
    if unresolved.count() > schemas.MOST_OPEN_COMMENTS:
        raise StateConflict(
            f"A page may have {schemas.MOST_OPEN_COMMENTS} open comments. Resolve a thread first."
        )


def _changed(comment: Comment, warnings: list[str]) -> schemas.ChangedCommentOutput:
    return schemas.ChangedCommentOutput(id=comment.pk, url=link_to(comment), warnings=warnings)
