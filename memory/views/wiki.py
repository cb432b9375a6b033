"""The wiki's pages, its editor and its topic pages."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.forms import Form
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import Invalid, NotFound, StateConflict
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain, submit
from memory.claims.operations import LIST_CLAIMS
from memory.forms import EditPageForm, MoveForm, NewPageForm
from memory.views.sources import linked_position
from memory.wiki import operations
from memory.wiki.schemas import SavedPageOutput
from memory.wiki.selectors import cited_path, navigation_of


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
    ancestors, tree = navigation_of(actor, shown)
    claims = invoke(LIST_CLAIMS, actor, {"source": shown.source, "status": "active"})
    context = {"page": shown, "ancestors": ancestors, "tree": tree, "claims": claims}
    return render(request, "wiki/page.html", context)


@in_brain
def cited_page(request: HttpRequest, actor: Actor, source_id: UUID) -> HttpResponse:
    return redirect(cited_path(actor, source_id, linked_position(request)))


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


@in_brain
def new_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    initial = filters_from(request, "title", "parent")
    if request.method != "POST" and not actor.can_curate and "title" in initial:
        # A reader has followed a link to a page that is still to be written.
        return render(request, "wiki/missing.html", initial)
    actor.require(Right.CURATE)
    form = _new_page_form(actor, request.POST or None, initial)
    if saved := submit(form, operations.CREATE_PAGE, actor):
        return _saved(request, actor, saved, "Page created.")
    return _render_editor(request, actor, form)


@in_brain
def edit_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    form = EditPageForm(request.POST or None)
    if form.is_valid():
        # Only the button on the conflict page sends `over`, so no draft or reload overwrites.
        base = request.POST.get("over") or form.cleaned_data["base_revision"]
        fixed = {"id": page_id, "text": form.cleaned_data["text"], "base_revision": base}
        if saved := submit(form, operations.UPDATE_PAGE, actor, **fixed):
            return _saved(request, actor, saved, "Saved." if saved.changed else "Nothing changed.")
    try:
        page = invoke(operations.INSPECT_PAGE, actor, {"id": page_id})
    except NotFound:
        if not form.is_bound:
            raise
        rescued = _new_page_form(actor, request.POST, {})
        rescued.add_error(None, "That page has been erased. You can save your text as a new one.")
        return _render_editor(request, actor, rescued)
    theirs, erased = None, False
    if not form.is_bound:
        form.initial = {"title": page.title, "text": page.text, "base_revision": page.revision}
    elif 0 < (base := form.cleaned_data.get("base_revision", 0)) < page.revision:
        theirs = invoke(operations.DIFF_PAGE, actor, {"id": page_id, "since": base})
        erased = theirs.since is None or theirs.since.number != base
    return _render_editor(request, actor, form, page=page, theirs=theirs, erased=erased)


@require_POST
@in_brain
def preview_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "wiki/_preview.html", _preview(actor, request.POST.get("text", "")))


@in_brain
def move_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    page = invoke(operations.INSPECT_PAGE, actor, {"id": page_id})
    tree = invoke(operations.LIST_PAGES, actor, {}).items
    initial = {"parent": page.parent}
    form = MoveForm(request.POST or None, tree=tree, moving=page_id, initial=initial)
    if moved := submit(form, operations.MOVE_PAGE, actor, id=page_id):
        messages.success(request, "Moved.")
        return redirect("page", actor.brain.slug, moved.slug)
    return render(request, "wiki/move.html", {"page": page, "form": form})


@in_brain
def delete_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    if request.method == "POST":
        invoke(operations.DELETE_PAGE, actor, {"id": page_id})
        messages.success(request, "Page deleted.")
        return redirect("wiki", actor.brain.slug)
    page = invoke(operations.INSPECT_PAGE, actor, {"id": page_id})
    return render(request, "wiki/delete.html", {"page": page})


@require_POST
@in_brain
def restore_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    numbers = {name: request.POST.get(name) for name in ("revision", "base_revision")}
    try:
        saved = invoke(operations.RESTORE_PAGE, actor, {"id": page_id, **numbers})
    except StateConflict as conflict:
        messages.error(request, conflict.message)
        return redirect("page_history", actor.brain.slug, page_id)
    return _saved(request, actor, saved, "Restored.")


@in_brain
def topics(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = invoke(operations.LIST_TOPICS, actor, {})
    return render(request, "wiki/topics.html", {"topics": listing})


@in_brain
def topic(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = filters_from(request, "repository", "folder", "subject", "kind", "start")
    context = {"topic": invoke(operations.INSPECT_TOPIC, actor, filters), "now": timezone.now()}
    return render(request, "wiki/topic.html", context)


def _new_page_form(actor: Actor, data: QueryDict | None, initial: dict[str, str]) -> NewPageForm:
    return NewPageForm(data, tree=invoke(operations.LIST_PAGES, actor, {}).items, initial=initial)


def _render_editor(request: HttpRequest, actor: Actor, form: Form, **context: Any) -> HttpResponse:
    preview = _preview(actor, form["text"].value() or "")
    return render(request, "wiki/edit.html", {"form": form, **preview, **context})


def _preview(actor: Actor, text: str) -> dict[str, str]:
    try:
        return {"preview": invoke(operations.PREVIEW_PAGE, actor, {"text": text}).html}
    except Invalid as refusal:
        return {"preview_error": refusal.message}


def _saved(request: HttpRequest, actor: Actor, page: SavedPageOutput, note: str) -> HttpResponse:
    messages.success(request, " ".join([note, *page.warnings]))
    return redirect("page", actor.brain.slug, page.slug)
