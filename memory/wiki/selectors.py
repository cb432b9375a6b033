"""Read a wiki page, its links and its history."""

from collections.abc import Iterable
from functools import partial
from urllib.parse import quote
from uuid import UUID

from django.db.models import QuerySet
from django.urls import reverse

from brains.core.actors import Actor
from brains.core.diffs import diff_of
from brains.core.errors import NotFound, invalid_argument
from brains.core.schemas import scrub_written
from memory.access import access_page, access_source, visible_pages
from memory.links import link_to
from memory.models import Attachment, Page, PageLink, PageRevision, Source
from memory.models.pages import name_in
from memory.wiki import markup, schemas
from memory.wiki.attachments import attachments_of, describe_attachment
from memory.wiki.claim_lists import render_claim_list
from memory.wiki.files import key_of
from memory.wiki.linking import Directory, destinations_of
from memory.wiki.upkeep.selectors import describe_upkeep


def inspect_page(actor: Actor, payload: schemas.InspectPageInput) -> schemas.PageDetailOutput:
    page = access_page(actor, payload.id) if payload.id else _named(actor, payload.slug or "")
    revision = revision_of(page, payload.revision)
    is_newest = revision.pk == page.source_id
    attachments = list(attachments_of(actor, page))
    attached = [each for each in attachments if not each.removed_at]
    context = _context(actor, page.pk, attached if is_newest else attachments)
    can_tick = is_newest and actor.can_curate and not page.deleted_at
    rendered = markup.render(revision.text, context._replace(can_tick=can_tick))
    linking = live_pages(actor).filter(pk__in=(linking_ids := _linking_to(actor, page)))
    backlinks = linking.order_by("slug")[: payload.backlinks_limit]
    return schemas.PageDetailOutput(
        **dict(describe_page(page)),
        shown=_describe_revision(revision),
        text=revision.text,
        html=rendered.html,
        headings=[schemas.HeadingOutput.model_validate(each) for each in rendered.headings],
        attachments=[describe_attachment(each) for each in attached],
        backlinks=[describe_page(other) for other in backlinks],
        backlink_count=len(linking_ids),
        start=payload.start,
        upkeep=describe_upkeep(page),
    )


def preview_page(actor: Actor, payload: schemas.PreviewInput) -> schemas.PreviewOutput:
    """Render a draft. Its links open in a new tab, or following one would discard the edit."""
    page = access_page(actor, payload.id) if payload.id else None
    attached = attachments_of(actor, page).filter(removed_at=None)
    context = _context(actor, payload.id or payload.parent, attached)._replace(new_tab=True)
    return schemas.PreviewOutput(html=markup.render(scrub_written(payload.text), context).html)


def show_history(actor: Actor, payload: schemas.PageHistoryInput) -> schemas.PageHistoryOutput:
    page = access_page(actor, payload.id)
    revisions = _revisions(page).defer("text")
    if payload.cursor:
        revisions = revisions.filter(source__version__lt=int(payload.cursor))
    found = [_describe_revision(revision) for revision in revisions[: payload.limit + 1]]
    return schemas.PageHistoryOutput(
        page=describe_page(page),
        items=found[: payload.limit],
        next=str(found[-2].number) if len(found) > payload.limit else None,
    )


def diff_page(actor: Actor, payload: schemas.DiffPageInput) -> schemas.PageDiffOutput:
    page = access_page(actor, payload.id)
    new = revision_of(page, payload.revision)
    # The nearest one, since the revision that was asked for may have been erased.
    old = _revisions(page).filter(source__version__lte=payload.since or new.source.version - 1)
    since = old.first()
    return schemas.PageDiffOutput(
        since=_describe_revision(since) if since else None,
        revision=_describe_revision(new),
        changes=diff_of(since.text if since else "", new.text),
    )


def cited_path(actor: Actor, source_id: UUID, position: str) -> str:
    """Return the path of a cited passage's section: in its page, or in the revision it quoted."""
    source = access_source(actor, source_id)
    if source.kind == Source.Kind.ATTACHMENT and source.attachment.page:
        return f"{source.attachment.page.get_absolute_url()}#attachments"
    if source.kind != Source.Kind.PAGE:
        return source.get_absolute_url()
    page = source.page_revision.page
    path = page.get_absolute_url()
    if source.replaced_at:
        path = reverse("page_revision", args=[source.brain.slug, page.pk, source.version])
    passage = (
        source.passages.filter(position=int(position)).first() if position.isdecimal() else None
    )
    if not (passage and passage.heading and passage.line):
        return path
    # By its last line, since a passage may open with the headings above its own.
    last_line = passage.line + passage.text.count("\n")
    heading = markup.heading_at(markup.headings_in(source.page_revision.text), last_line)
    return f"{path}#{quote(heading.anchor)}" if heading else path


def live_pages(actor: Actor) -> QuerySet[Page]:
    return visible_pages(actor).filter(deleted_at=None).select_related("brain", "source__author")


def check_parent(actor: Actor, parent_id: UUID | None) -> None:
    """Refuse a parent that is not a live page. None stands for the top level."""
    if parent_id and not live_pages(actor).filter(pk=parent_id).exists():
        raise invalid_argument(
            "parent", "There is no such page in this Brain. It may have been deleted."
        )


def revision_of(page: Page, number: int | None) -> PageRevision:
    revision = _revisions(page).filter(source__version=number or page.source.version).first()
    if revision is None:
        raise NotFound(f"This page has no revision {number}. Its history lists those it has.")
    return revision


def describe_page(page: Page) -> schemas.PageOutput:
    return schemas.PageOutput(
        id=page.pk,
        slug=page.slug,
        title=page.source.title,
        parent=page.parent_id,
        revision=page.source.version,
        source=page.source_id,
        author=page.source.author.username,
        updated_at=page.source.created_at,
        deleted_at=page.deleted_at,
        url=link_to(page),
    )


def files_among(attachments: Iterable[Attachment]) -> dict[str, markup.File]:
    """Return the files that a text can name, by their keys. An erased one is not among them."""
    return {
        key_of(each.source.title): markup.File(each.get_absolute_url(), each.is_image)
        for each in attachments
        if each.size
    }


def _context(
    actor: Actor, origin: UUID | None, attachments: Iterable[Attachment]
) -> markup.Context:
    """Return what a text needs to be shown at `origin`, which is its page or its parent."""
    find_pages = partial(destinations_of, actor, origin)
    files = files_among(attachments)
    return markup.Context(actor.brain.slug, find_pages, files, partial(render_claim_list, actor))


def _named(actor: Actor, name: str) -> Page:
    """Return the page that has this slug, or had it last, or that a link of this text means."""
    pages = live_pages(actor)
    former = pages.filter(revisions__slug=name).order_by("-revisions__source__created_at")
    if page := pages.filter(slug=name).first() or former.first():
        return page
    if found := Directory(actor, [name]).find(name):
        return access_page(actor, found.page.id)
    raise NotFound("This wiki has no page of that name. It may have been deleted.")


def _linking_to(actor: Actor, page: Page) -> set[UUID]:
    """Return the other pages with a link that, from where they are, leads to this one."""
    names = {name_in(slug) for slug in page.revisions.values_list("slug", flat=True).distinct()}
    rows = PageLink.objects.filter(page__in=live_pages(actor).exclude(pk=page.pk), slug__in=names)
    links = list(rows.values_list("target", "page"))
    directory = Directory(actor, {link for link, _ in links}, {origin for _, origin in links})
    return {
        origin
        for link, origin in links
        if (found := directory.find(link, origin)) and found.page.id == page.pk
    }


def _revisions(page: Page) -> QuerySet[PageRevision]:
    return page.revisions.select_related("source__author").order_by("-source__version")


def _describe_revision(revision: PageRevision) -> schemas.PageRevisionOutput:
    return schemas.PageRevisionOutput(
        number=revision.source.version,
        source=revision.pk,
        title=revision.source.title,
        note=revision.note or None,
        author=revision.source.author.username,
        created_at=revision.source.created_at,
    )
