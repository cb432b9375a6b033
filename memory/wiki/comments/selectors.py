"""Read a page's comments, and find the people whom one may mention."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import Case, Q, When
from django.db.models.functions import Lower

from brains.core.actors import Actor
from brains.core.schemas import paginate
from memory.access import access_page
from memory.models import Comment, CommentNotice, Page
from memory.wiki.attachments import attachments_of
from memory.wiki.comments import markup, schemas
from memory.wiki.comments.access import may_delete, may_resolve
from memory.wiki.linking import destinations_of
from memory.wiki.markup import Context
from memory.wiki.markup.links import page_links
from memory.wiki.members import members_of
from memory.wiki.selectors import files_among

_PEOPLE_OFFERED = 8


def list_threads(actor: Actor, payload: schemas.ListCommentsInput) -> schemas.ThreadsOutput:
    page = access_page(actor, payload.page)
    threads = page.comments.filter(thread=None).select_related("author", "resolved_by")
    firsts, cursor = paginate(threads.filter(resolved_at__isnull=not payload.resolved), payload)
    replies = page.comments.filter(thread__in=firsts).select_related("author")
    comments = [*firsts, *replies.order_by("created_at")]
    html = _render(actor, page, comments)
    by_thread = defaultdict(list)
    for comment in comments:
        by_thread[comment.thread_id or comment.pk].append(_describe(actor, comment, html))
    return schemas.ThreadsOutput(
        page=page.pk,
        items=[
            schemas.ThreadOutput(
                id=first.pk,
                comments=by_thread[first.pk],
                resolved_at=first.resolved_at,
                resolved_by=first.resolved_by.username if first.resolved_by else None,
                can_resolve=may_resolve(actor, first),
            )
            for first in firsts
        ],
        next=cursor,
        resolved_count=threads.exclude(resolved_at=None).count(),
    )


def find_people(actor: Actor, payload: schemas.FindPeopleInput) -> schemas.PeopleOutput:
    part = payload.query
    matches = (
        Q(username__icontains=part)
        | Q(first_name__istartswith=part)
        | Q(last_name__istartswith=part)
    )
    others = members_of(actor.brain).exclude(pk=actor.user.pk).filter(matches)
    best = others.order_by(Case(When(username__istartswith=part, then=0), default=1), "username")
    return schemas.PeopleOutput(
        items=[
            schemas.PersonOutput(username=user.username, name=user.get_full_name())
            for user in best[:_PEOPLE_OFFERED]
        ]
    )


def _render(actor: Actor, page: Page, comments: Sequence[Comment]) -> dict[UUID, str]:
    """Return each comment's HTML. The links of all of them are looked up together."""
    if not comments:
        return {}
    parsed = {comment.pk: markup.parse(comment.text) for comment in comments}
    links = {link for tokens in parsed.values() for link in page_links(tokens)}
    pages = destinations_of(actor, page.pk, links)
    files = files_among(attachments_of(actor, page).filter(removed_at=None))
    renderer = markup.Renderer(Context(actor.brain.slug, lambda _: pages, files))
    mentions = CommentNotice.objects.filter(comment__in=comments, is_mention=True)
    mentioned = defaultdict(set)
    for comment_id, name in mentions.values_list("comment", Lower("user__username")):
        mentioned[comment_id].add(name)
    return {key: renderer.render(tokens, mentioned[key]) for key, tokens in parsed.items()}


def _describe(actor: Actor, comment: Comment, html: dict[UUID, str]) -> schemas.CommentOutput:
    return schemas.CommentOutput(
        id=comment.pk,
        author=comment.author.username,
        text=comment.text,
        html=html[comment.pk],
        created_at=comment.created_at,
        edited_at=comment.edited_at,
        can_edit=bool(comment.text) and comment.author_id == actor.user.pk,
        can_delete=bool(comment.text) and may_delete(actor, comment),
    )
