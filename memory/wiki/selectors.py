"""Read wiki pages, their tree and their history."""

from collections import defaultdict
from functools import partial
from urllib.parse import quote
from uuid import UUID

from django.db.models import QuerySet
from django.urls import reverse

from brains.core.actors import Actor
from brains.core.diffs import diff_of
from brains.core.errors import NotFound
from brains.core.schemas import scrub_written
from memory.access import access_page, access_source, visible_pages
from memory.links import link_to
from memory.models import Page, PageLink, PageRevision, Source
from memory.models.pages import slug_of
from memory.wiki import schemas
from memory.wiki.markup import anchor_at, to_html


def list_pages(actor: Actor, payload: schemas.ListPagesInput) -> schemas.PagesOutput:
    pages = visible_pages(actor).filter(deleted_at__isnull=not payload.deleted)
    under: dict[UUID | None, list[Page]] = defaultdict(list)
    for page in pages.select_related("brain", "source__author").order_by("-slug"):
        under[None if payload.deleted else page.parent_id].append(page)
    items, pending = [], [(page, 0) for page in under[None]]
    while pending:
        page, depth = pending.pop()
        items.append(schemas.ListedPageOutput(**dict(describe_page(page)), depth=depth))
        pending += [(child, depth + 1) for child in under[page.pk]]
    return schemas.PagesOutput(items=items)


def inspect_page(actor: Actor, payload: schemas.InspectPageInput) -> schemas.PageDetailOutput:
    page = access_page(actor, payload.id) if payload.id else _named(actor, payload.slug or "")
    revision = revision_of(page, payload.revision)
    return schemas.PageDetailOutput(
        **dict(describe_page(page)),
        shown=_describe_revision(revision),
        text=revision.text,
        html=to_html(revision.text, actor.brain.slug, partial(_resolve_slugs, actor)),
        backlinks=[describe_page(other) for other in _linking_to(actor, page)],
    )


def preview_page(actor: Actor, payload: schemas.PreviewInput) -> schemas.PreviewOutput:
    """Render a draft. Its links open in a new tab, or following one would discard the edit."""
    text, resolve = scrub_written(payload.text), partial(_resolve_slugs, actor)
    return schemas.PreviewOutput(html=to_html(text, actor.brain.slug, resolve, new_tab=True))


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


def navigation_of(
    actor: Actor, page: schemas.PageOutput
) -> tuple[list[schemas.ListedPageOutput], list[schemas.ListedPageOutput]]:
    """Return a page's ancestors from the top, and the tree unfolded down to its children."""
    tree = {row.id: row for row in list_pages(actor, schemas.ListPagesInput()).items}
    ancestors, above = [], page.parent
    while above and above in tree:
        ancestors.append(tree[above])
        above = tree[above].parent
    unfolded = {None, page.id, *(row.id for row in ancestors)}
    return ancestors[::-1], [row for row in tree.values() if row.parent in unfolded]


def cited_path(actor: Actor, source_id: UUID, position: int | None) -> str:
    """Return the path of a cited passage's section: in its page, or in the revision it quoted."""
    source = access_source(actor, source_id)
    if source.kind != Source.Kind.PAGE:
        return source.get_absolute_url()
    page = source.page_revision.page
    path = page.get_absolute_url()
    if source.replaced_at:
        path = reverse("page_revision", args=[source.brain.slug, page.pk, source.version])
    passage = source.passages.filter(position=position).first() if position is not None else None
    if not (passage and passage.heading and passage.line):
        return path
    # By its last line, since a passage may open with the headings above its own.
    anchor = anchor_at(source.page_revision.text, passage.line + passage.text.count("\n"))
    return f"{path}#{quote(anchor)}" if anchor else path


def live_pages(actor: Actor) -> QuerySet[Page]:
    return visible_pages(actor).filter(deleted_at=None).select_related("brain", "source__author")


def _resolve_slugs(actor: Actor, slugs: set[str]) -> dict[str, str]:
    """Map each slug to the present slug of the page that has it, or else that had it last."""
    pages = live_pages(actor)
    former = PageRevision.objects.filter(page__in=pages, slug__in=slugs)
    found = dict(former.order_by("source__created_at").values_list("slug", "page__slug"))
    return found | dict(pages.filter(slug__in=slugs).values_list("slug", "slug"))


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


def _named(actor: Actor, name: str) -> Page:
    slug = slug_of(name)
    page = live_pages(actor).filter(slug=_resolve_slugs(actor, {slug}).get(slug)).first()
    if page is None:
        raise NotFound("This wiki has no page of that name. It may have been deleted.")
    return page


def _linking_to(actor: Actor, page: Page) -> QuerySet[Page]:
    if page.deleted_at:
        return Page.objects.none()
    names = _resolve_slugs(actor, set(page.revisions.values_list("slug", flat=True)))
    links = PageLink.objects.filter(slug__in=[name for name in names if names[name] == page.slug])
    linking = live_pages(actor).filter(pk__in=links.values("page"))
    return linking.exclude(pk=page.pk).order_by("slug")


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
