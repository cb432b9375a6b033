"""List and find wiki pages. Only `list_pages` ever reads the whole tree."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When
from django.db.models.functions import Length

from brains.core.actors import Actor, Surface
from memory.access import access_page, visible_pages
from memory.models import Page
from memory.models.pages import NAME_IN_SLUG, name_in, slug_of
from memory.wiki import markup, schemas
from memory.wiki.linking import Directory
from memory.wiki.selectors import describe_page, live_pages, revision_of
from memory.wiki.tree import Ancestry, Node, subtree_of

# More levels would leave no room for a title beside the page.
_LEVELS_UNFOLDED = 8
_HEADINGS_OFFERED = 10
_LISTED_OVER_MCP = 100


class Unfolded(NamedTuple):
    """A branch of the tree, and the branch under one of its pages."""

    branch: schemas.ChildrenOutput
    below: "Unfolded | None" = None


def list_pages(actor: Actor, payload: schemas.ListPagesInput) -> schemas.PagesOutput:
    pages = visible_pages(actor).filter(deleted_at__isnull=not payload.deleted)
    under: dict[UUID | None, list[UUID]] = defaultdict(list)
    for page_id, parent in pages.order_by("-slug", "deleted_at").values_list("pk", "parent"):
        under[None if payload.deleted else parent].append(page_id)
    order, pending = [], [(page_id, 0) for page_id in under[None]]
    while pending:
        page_id, depth = pending.pop()
        order.append((page_id, depth))
        pending += [(child, depth + 1) for child in under[page_id]]
    if payload.query:
        tree = dict(order)
        found = _ranked(pages, schemas.FindPagesInput(query=payload.query))
        order = [(key, tree[key]) for key in found.values_list("pk", flat=True) if key in tree]
    default_limit = _LISTED_OVER_MCP if actor.surface is Surface.MCP else len(order)
    end = payload.start + (payload.limit or default_limit)
    depths = dict(order[payload.start : end])
    shown = pages.select_related("brain", "source__author").in_bulk(depths)
    ancestry = Ancestry(actor, depths if payload.query else [])
    items = [
        schemas.ListedPageOutput(
            **dict(describe_page(shown[page_id])),
            depth=depth,
            folders=[node.title for node in ancestry.path_to(page_id)[:-1]],
        )
        for page_id, depth in depths.items()
        if page_id in shown
    ]
    return schemas.PagesOutput(items=items, next=end if end < len(order) else None)


def list_children(actor: Actor, payload: schemas.ListChildrenInput) -> schemas.ChildrenOutput:
    if payload.parent:
        access_page(actor, payload.parent)
    start, end = payload.start, payload.start + payload.limit
    has_children = Exists(Page.objects.filter(parent=OuterRef("pk"), deleted_at=None))
    children = live_pages(actor).filter(parent=payload.parent).annotate(has_children=has_children)
    found = list(children.order_by("slug")[start : end + 1])
    return schemas.ChildrenOutput(
        parent=payload.parent,
        items=[
            schemas.ChildOutput(**dict(describe_page(page)), has_children=page.has_children)
            for page in found[: payload.limit]
        ],
        previous=max(0, start - payload.limit) if start else None,
        next=end if len(found) > payload.limit else None,
    )


def unfold(actor: Actor, path: Sequence[Node]) -> Unfolded:
    """Return the tree down to the children of the path's last page, each branch where it leads."""
    first = schemas.ListChildrenInput(parent=path[-1].id)
    unfolded = Unfolded(list_children(actor, first))
    for node in reversed(path[-_LEVELS_UNFOLDED:]):
        position = live_pages(actor).filter(parent=node.parent, slug__lt=node.slug).count()
        part = schemas.ListChildrenInput(
            parent=node.parent, start=position - position % first.limit
        )
        unfolded = Unfolded(list_children(actor, part), unfolded)
    return unfolded


def find_pages(actor: Actor, payload: schemas.FindPagesInput) -> schemas.FoundPagesOutput:
    pages = live_pages(actor)
    if payload.outside:
        pages = pages.exclude(pk__in=subtree_of(payload.outside))
    found = list(_ranked(pages, payload)[: payload.limit])
    directory = Directory(actor, [name_in(page.slug) for page in found], [p.pk for p in found])
    return schemas.FoundPagesOutput(
        items=[
            schemas.FoundPageOutput(
                **dict(describe_page(page)),
                folders=[node.title for node in directory.ancestry.path_to(page.pk)[:-1]],
                link=directory.link_to(page.pk),
            )
            for page in found
        ]
    )


def find_headings(actor: Actor, link: str, part: str, origin: UUID | None) -> list[str]:
    """Return the headings that hold `part`, of the page that a link leads to from `origin`."""
    if not (found := Directory(actor, [link], [origin]).find(link, origin)):
        return []
    headings = markup.headings_in(revision_of(access_page(actor, found.page.id), None).text)
    names = (heading.name for heading in headings)
    matching = (name for name in names if name and slug_of(part) in slug_of(name))
    return list(dict.fromkeys(matching))[:_HEADINGS_OFFERED]


def _ranked(pages: QuerySet[Page], payload: schemas.FindPagesInput) -> QuerySet[Page]:
    """Select the pages that match, best first. With nothing to match, the latest come first."""
    whole = slug_of(payload.query)
    if not whole:
        return pages.order_by("-source__created_at")
    *folders, name = map(slug_of, payload.query.split("/"))
    matches = Q(*(Q(slug__contains=word) for word in whole.split("-")))
    if folders and folders[-1]:
        matches |= Q(parent__slug__contains=folders[-1], slug__contains=name)
    beside = pages.filter(Q(pk=payload.near)).values("parent")
    is_near = Q(parent=payload.near) | Q(parent__in=beside)
    return pages.filter(matches).order_by(
        Case(When(slug__startswith=name, then=0), default=1),
        Length(NAME_IN_SLUG),
        Case(When(is_near, then=0), default=1),
        "slug",
    )
