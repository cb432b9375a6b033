"""One wiki page: reading it, its history, and what changes it without the editor."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import NotFound, StateConflict
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain, submit
from memory.claims.operations import LIST_CLAIMS
from memory.models.pages import name_in
from memory.wiki import operations
from memory.wiki.browsing import unfold
from memory.wiki.comments.operations import LIST_COMMENTS
from memory.wiki.forms import MoveForm
from memory.wiki.proposals.operations import LIST_PROPOSALS
from memory.wiki.schemas import PageDetailOutput, SavedPageOutput
from memory.wiki.selectors import cited_path
from memory.wiki.tree import path_to
from memory.wiki.views.browsing import parent_choices

_BACKLINKS_SHOWN = 50
_LEVELS_IN_CONTENTS = 3


@in_brain
def page(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    try:
        shown = read_page(actor, slug=name)
    except NotFound:
        title = name_in(name).replace("-", " ")
        return render(request, "wiki/missing.html", {"title": title}, status=404)
    if shown.slug != name:
        return redirect("page", actor.brain.slug, shown.slug)
    path = path_to(actor, shown.id)
    context = {
        "page": shown,
        "ancestors": path[:-1],
        "tree": unfold(actor, path),
        "contents": [h for h in shown.headings if h.text and h.level <= _LEVELS_IN_CONTENTS],
        "claims": invoke(LIST_CLAIMS, actor, {"source": shown.source, "status": "active"}),
        "threads": invoke(LIST_COMMENTS, actor, {"page": shown.id}),
        "proposals": actor.can_curate and invoke(LIST_PROPOSALS, actor, {"page": shown.id}),
    }
    return render(request, "wiki/page.html", context)


@in_brain
def cited_page(request: HttpRequest, actor: Actor, source_id: UUID) -> HttpResponse:
    return redirect(cited_path(actor, source_id, request.GET.get("at", "")[:9]))


@in_brain
def page_history(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    arguments = {"id": page_id, **filters_from(request, "cursor")}
    history = invoke(operations.PAGE_HISTORY, actor, arguments)
    removed = invoke(operations.LIST_ATTACHMENTS, actor, {"page": page_id, "removed": True})
    context = {"page": history.page, "history": history, "removed": removed.items}
    return render(request, "wiki/history.html", context)


@in_brain
def page_revision(request: HttpRequest, actor: Actor, page_id: UUID, number: int) -> HttpResponse:
    revision = {"id": page_id, "revision": number}
    context = {
        "page": read_page(actor, **revision),
        "diff": invoke(operations.DIFF_PAGE, actor, revision | filters_from(request, "since")),
    }
    return render(request, "wiki/revision.html", context)


@require_POST
@in_brain
def tick_task(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    task = {name: request.POST.get(name) for name in ("revision", "line", "done")}
    saved = invoke(operations.TICK_TASK, actor, {"id": page_id, **task})
    return render(request, "wiki/_byline.html", {"page": saved})


@in_brain
def move_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    page = read_page(actor, id=page_id)
    form = MoveForm(request.POST or None, initial={"parent": page.parent})
    if moved := submit(form, operations.MOVE_PAGE, actor, id=page_id):
        messages.success(request, "Moved.")
        return redirect("page", actor.brain.slug, moved.slug)
    choices = parent_choices(actor, form["parent"].value(), outside=page_id)
    return render(request, "wiki/move.html", {"page": page, "form": form, **choices})


@in_brain
def delete_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    if request.method == "POST":
        invoke(operations.DELETE_PAGE, actor, {"id": page_id})
        messages.success(request, "Page deleted.")
        return redirect("wiki", actor.brain.slug)
    return render(request, "wiki/delete.html", {"page": read_page(actor, id=page_id)})


@require_POST
@in_brain
def restore_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    numbers = {name: request.POST.get(name) for name in ("revision", "base_revision")}
    try:
        saved = invoke(operations.RESTORE_PAGE, actor, {"id": page_id, **numbers})
    except StateConflict as conflict:
        messages.error(request, conflict.message)
        return redirect("page_history", actor.brain.slug, page_id)
    return show_saved(request, actor, saved, "Restored.")


def read_page(actor: Actor, **which: object) -> PageDetailOutput:
    return invoke(operations.INSPECT_PAGE, actor, {**which, "backlinks_limit": _BACKLINKS_SHOWN})


def show_saved(
    request: HttpRequest, actor: Actor, page: SavedPageOutput, note: str
) -> HttpResponse:
    messages.success(request, " ".join([note, *page.warnings]))
    return redirect("page", actor.brain.slug, page.slug)
