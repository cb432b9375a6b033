from typing import Any
from uuid import UUID

from django.contrib import messages
from django.forms import Form
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from brains.actors import Actor, Right
from brains.errors import Conflict, Invalid, NotFound
from brains.operation import invoke
from brains.portal import filters_from, in_brain, submit
from memory.wiki import operations
from memory.wiki.forms import EditPageForm, MoveForm, NewPageForm
from memory.wiki.schemas import SavedPageOutput


@in_brain
def new_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    initial = filters_from(request, "title", "parent")
    if request.method != "POST" and not actor.can_curate and "title" in initial:
        # A reader has followed a link to a page that is still to be written.
        return render(request, "wiki/missing.html", initial)
    actor.require(Right.CURATE)
    form = _new_page_form(actor, request.POST or None, initial)
    if saved := submit(form, operations.CREATE_PAGE, actor):
        return _show(request, actor, saved, "Page created.")
    return _editor(request, actor, form)


@in_brain
def edit_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    form = EditPageForm(request.POST or None)
    if form.is_valid():
        # Only the button under the other's changes saves over them: no draft or reload does.
        base = request.POST.get("over") or form.cleaned_data["base_revision"]
        fixed = {"id": page_id, "text": form.cleaned_data["text"], "base_revision": base}
        if saved := submit(form, operations.UPDATE_PAGE, actor, **fixed):
            return _show(request, actor, saved, "Saved." if saved.changed else "Nothing changed.")
    try:
        page = invoke(operations.INSPECT_PAGE, actor, {"id": page_id})
    except NotFound:
        if not form.is_bound:
            raise
        rescued = _new_page_form(actor, request.POST, {})
        rescued.add_error(None, "That page has been erased. You can save your text as a new one.")
        return _editor(request, actor, rescued)
    theirs, erased = None, False
    if not form.is_bound:
        form.initial = {"title": page.title, "text": page.text, "base_revision": page.revision}
    elif 0 < (base := form.cleaned_data.get("base_revision", 0)) < page.revision:
        theirs = invoke(operations.DIFF_PAGE, actor, {"id": page_id, "since": base})
        erased = theirs.since is None or theirs.since.number != base
    return _editor(request, actor, form, page=page, theirs=theirs, erased=erased)


@require_POST
@in_brain
def preview_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "wiki/_preview.html", _preview(actor, request.POST.get("text", "")))


@in_brain
def move_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    page = invoke(operations.INSPECT_PAGE, actor, {"id": page_id})
    tree = invoke(operations.LIST_PAGES, actor, {}).items
    form = MoveForm(
        request.POST or None, tree=tree, moving=page_id, initial={"parent": page.parent}
    )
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
    except Conflict as conflict:
        messages.error(request, conflict.message)
        return redirect("page_history", actor.brain.slug, page_id)
    return _show(request, actor, saved, "Restored.")


def _new_page_form(actor: Actor, data: QueryDict | None, initial: dict[str, str]) -> NewPageForm:
    return NewPageForm(data, tree=invoke(operations.LIST_PAGES, actor, {}).items, initial=initial)


def _editor(request: HttpRequest, actor: Actor, form: Form, **context: Any) -> HttpResponse:
    preview = _preview(actor, form["text"].value() or "")
    return render(request, "wiki/edit.html", {"form": form, **preview, **context})


def _preview(actor: Actor, text: str) -> dict[str, str]:
    try:
        return {"preview": invoke(operations.PREVIEW_PAGE, actor, {"text": text}).html}
    except Invalid as refusal:
        return {"preview_error": refusal.message}


def _show(request: HttpRequest, actor: Actor, page: SavedPageOutput, news: str) -> HttpResponse:
    messages.success(request, " ".join([news, *page.warnings]))
    return redirect("page", actor.brain.slug, page.slug)
