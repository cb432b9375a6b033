"""The wiki's listings, its topic pages, and the fragments with which other screens find a page."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from brains.core.actors import Actor
from brains.core.operation import invoke, parse
from brains.core.portal import filters_from, in_brain, render_page_or_fragment
from memory.wiki import operations
from memory.wiki.browsing import Unfolded, find_headings
from memory.wiki.schemas import FindPagesInput
from memory.wiki.tree import path_to

_ROWS = 50


@in_brain
def wiki(request: HttpRequest, actor: Actor) -> HttpResponse:
    context: dict[str, Any]
    if query := request.GET.get("q", "").strip():
        context = {"found": invoke(operations.FIND_PAGES, actor, {"query": query, "limit": _ROWS})}
    else:
        context = {"tree": Unfolded(invoke(operations.LIST_CHILDREN, actor, {}))}
    return render_page_or_fragment(request, "wiki/index.html", "wiki/_index.html", context)


@in_brain
def deleted_pages(request: HttpRequest, actor: Actor) -> HttpResponse:
    arguments = {"deleted": True, "limit": _ROWS, **filters_from(request, "start")}
    pages = invoke(operations.LIST_PAGES, actor, arguments)
    return render(request, "wiki/deleted.html", {"pages": pages})


@in_brain
def branch(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Render part of a branch. `going` says at which end it extends the rows that are shown."""
    children = invoke(operations.LIST_CHILDREN, actor, filters_from(request, "parent", "start"))
    context = {"tree": Unfolded(children), "going": request.GET.get("going")}
    return render(request, "wiki/_branch.html", context)


@in_brain
def parents(request: HttpRequest, actor: Actor) -> HttpResponse:
    choices = parent_choices(
        actor,
        request.GET.get("parent"),
        query=request.GET.get("q", ""),
        **filters_from(request, "outside"),
    )
    return render(request, "wiki/_parents.html", choices)


def parent_choices(actor: Actor, chosen: object, **search: object) -> dict[str, Any]:
    """Return the context of `_parents.html`: the path to the chosen page, and others to choose."""
    path = []
    with suppress(ValueError):
        path = path_to(actor, UUID(str(chosen)))
    found = invoke(operations.FIND_PAGES, actor, search).items
    others = [page for page in found if not (path and page.id == path[-1].id)]
    return {"parent_path": path, "other_parents": others, "has_matches": bool(found)}


@in_brain
def completions(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Offer pages for what follows `[[`, or a page's headings once a `#` follows its title."""
    arguments = {"query": request.GET.get("q", ""), **filters_from(request, "near")}
    typed = parse(FindPagesInput, arguments)
    link, sign, part = typed.query.rpartition("#")
    headings = find_headings(actor, link, part, typed.near) if sign else []
    pages = [] if headings else invoke(operations.FIND_PAGES, actor, arguments).items
    context = {"link": link, "headings": headings, "pages": pages}
    return render(request, "wiki/_completions.html", context)


@in_brain
def topics(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = invoke(operations.LIST_TOPICS, actor, {})
    return render(request, "wiki/topics.html", {"topics": listing})


@in_brain
def topic(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = filters_from(request, "repository", "folder", "subject", "kind", "start")
    context = {"topic": invoke(operations.INSPECT_TOPIC, actor, filters), "now": timezone.now()}
    return render(request, "wiki/topic.html", context)
