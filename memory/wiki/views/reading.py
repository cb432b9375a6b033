from urllib.parse import quote
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from brains.actors import Actor
from brains.errors import NotFound
from brains.operation import invoke
from brains.portal import filters_from, in_brain
from memory.access import access_source
from memory.models import Source
from memory.operations import LIST_CLAIMS
from memory.wiki import operations
from memory.wiki.markup import anchor_at


@in_brain
def wiki(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "wiki/index.html", {"pages": invoke(operations.LIST_PAGES, actor, {})})


@in_brain
def deleted_pages(request: HttpRequest, actor: Actor) -> HttpResponse:
    pages = invoke(operations.LIST_PAGES, actor, {"deleted": True})
    return render(request, "wiki/deleted.html", {"pages": pages})


@in_brain
def page(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    try:
        shown = invoke(operations.INSPECT_PAGE, actor, {"slug": name})
    except NotFound:
        return render(request, "wiki/missing.html", {"title": name.replace("-", " ")}, status=404)
    if shown.slug != name:
        return redirect("page", actor.brain.slug, shown.slug)
    tree = {row.id: row for row in invoke(operations.LIST_PAGES, actor, {}).items}
    ancestors, above = [], shown.parent
    while above and above in tree:
        ancestors.append(tree[above])
        above = tree[above].parent
    unfolded = {None, shown.id, *(row.id for row in ancestors)}
    context = {
        "page": shown,
        "ancestors": ancestors[::-1],
        "tree": [row for row in tree.values() if row.parent in unfolded],
        "claims": invoke(LIST_CLAIMS, actor, {"source": shown.source, "status": "active"}),
    }
    return render(request, "wiki/page.html", context)


@in_brain
def cited_page(request: HttpRequest, actor: Actor, source_id: UUID) -> HttpResponse:
    """Where a citation leads: to its section of the page, or of the revision that it quoted."""
    source = access_source(actor, source_id)
    if source.kind != Source.Kind.PAGE:
        return redirect(source)
    cited = source.page_revision.page
    if source.replaced_at:
        response = redirect("page_revision", source.brain.slug, cited.pk, source.version)
    else:
        response = redirect(cited)
    at = request.GET.get("at", "")[:9]
    passage = source.passages.filter(position=int(at)).first() if at.isdecimal() else None
    if passage and passage.heading and passage.line:
        # By its end, since a passage may open with the headings above its own.
        last_line = passage.line + passage.text.count("\n")
        if anchor := anchor_at(source.page_revision.text, last_line):
            response["Location"] += "#" + quote(anchor)
    return response


@in_brain
def page_history(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    arguments = {"id": page_id, **filters_from(request, "cursor")}
    history = invoke(operations.PAGE_HISTORY, actor, arguments)
    return render(request, "wiki/history.html", {"page": history.page, "history": history})


@in_brain
def page_revision(request: HttpRequest, actor: Actor, page_id: UUID, number: int) -> HttpResponse:
    revision = {"id": page_id, "revision": number}
    context = {
        "page": invoke(operations.INSPECT_PAGE, actor, revision),
        "diff": invoke(operations.DIFF_PAGE, actor, revision | filters_from(request, "since")),
    }
    return render(request, "wiki/revision.html", context)
