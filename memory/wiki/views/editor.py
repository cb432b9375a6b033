"""The wiki's editor. Whatever refuses a save, the typed text comes back in the form."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import Invalid, NotFound
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain, submit
from memory.wiki import operations
from memory.wiki.files import LARGEST_ATTACHMENT, TOO_LARGE
from memory.wiki.forms import EditPageForm, NewPageForm
from memory.wiki.schemas import MergedPageOutput, PageDetailOutput
from memory.wiki.views.browsing import parent_choices
from memory.wiki.views.pages import read_page, show_saved
from memory.wiki.views.proposals import accept_edited, editor_fields, proposal_in_editor


@in_brain
def new_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    initial = filters_from(request, "title", "parent")
    if request.method != "POST" and not actor.can_curate and "title" in initial:
        # A reader has followed a link to a page that is still to be written.
        return render(request, "wiki/missing.html", initial)
    actor.require(Right.CURATE)
    form = NewPageForm(
        request.POST or None, initial=_place_of(actor, initial.get("title", "")) or initial
    )
    if proposal := proposal_in_editor(request, actor, None):
        form.initial = editor_fields(proposal)
        saved = accept_edited(form, actor, proposal)
    else:
        saved = submit(form, operations.CREATE_PAGE, actor)
    if saved:
        return show_saved(request, actor, saved, "Page created.")
    return _render_new(request, actor, form, proposal=proposal)


@in_brain
def edit_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    form = EditPageForm(request.POST or None)
    proposal = proposal_in_editor(request, actor, page_id)
    if form.is_valid():
        edit = _with_choices(request, actor, _edit_in(form, page_id))
        if proposal:
            saved = accept_edited(form, actor, proposal, **edit)
        else:
            saved = submit(form, operations.UPDATE_PAGE, actor, merge=True, **edit)
        if saved:
            note = (
                "Saved, and merged with the changes made meanwhile." if saved.merged else "Saved."
            )
            return show_saved(request, actor, saved, note if saved.changed else "Nothing changed.")
    try:
        page = read_page(actor, id=page_id)
    except NotFound:
        if not form.is_bound:
            raise
        rescued = NewPageForm(request.POST)
        rescued.add_error(None, "That page has been erased. You can save your text as a new one.")
        return _render_new(request, actor, rescued)
    if not form.is_bound:
        form.initial = {"title": page.title, "text": page.text, "base_revision": page.revision}
        form.initial |= editor_fields(proposal) if proposal else {}
    context = {"page": page, "proposal": proposal, "conflict": _conflict(actor, form, page)}
    return _render(request, form, context | _preview(actor, form["text"].value(), id=page_id))


@require_POST
@in_brain
def preview_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    place = {name: request.POST.get(name) or None for name in ("id", "parent")}
    return render(request, "wiki/_preview.html", _preview(actor, request.POST.get("text"), **place))


def _place_of(actor: Actor, link: str) -> dict[str, str]:
    """Return the parent and title that `Folder/Title` asks for, if that folder exists."""
    folder, _, title = link.rpartition("/")
    if folder and title:
        with suppress(Invalid, NotFound):
            return {"parent": str(read_page(actor, slug=folder).id), "title": title.strip()}
    return {}


def _edit_in(form: Form, page_id: UUID) -> dict[str, Any]:
    fields = ("title", "text", "base_revision")
    return {"id": page_id, **{name: form.cleaned_data.get(name) for name in fields}}


def _with_choices(request: HttpRequest, actor: Actor, edit: dict[str, Any]) -> dict[str, Any]:
    """Apply the choice for each overlap. If one is left, return the edit as it is, to be refused.

    Only the button on the conflict page sends `over`, so no draft or reload overwrites.
    """
    if not (revision := request.POST.get("over")):
        return edit
    choices = {side: request.POST.getlist(side) for side in ("keep_mine", "keep_theirs")}
    with suppress(Invalid, NotFound):
        merged = invoke(operations.MERGE_PAGE, actor, {**edit, **choices, "revision": revision})
        if not merged.overlaps:
            return edit | {"title": merged.title, "text": merged.text, "base_revision": revision}
    return edit


def _conflict(actor: Actor, form: Form, page: PageDetailOutput) -> MergedPageOutput | None:
    """Return the merge of a refused edit with the page, if it has overlaps to decide."""
    if (
        form.is_bound
        and not page.deleted_at
        and form.cleaned_data.get("base_revision") != page.revision
    ):
        with suppress(Invalid):
            merged = invoke(operations.MERGE_PAGE, actor, _edit_in(form, page.id))
            return merged if merged.overlaps else None
    return None


def _render_new(request: HttpRequest, actor: Actor, form: NewPageForm, **more: Any) -> HttpResponse:
    choices = parent_choices(actor, form["parent"].value()) | more
    parent = choices["parent_path"][-1].id if choices["parent_path"] else None
    return _render(request, form, choices | _preview(actor, form["text"].value(), parent=parent))


def _render(request: HttpRequest, form: Form, context: dict[str, Any]) -> HttpResponse:
    limit = {"largest_file": LARGEST_ATTACHMENT, "too_large": TOO_LARGE}
    return render(request, "wiki/edit.html", {"form": form, **limit, **context})


def _preview(actor: Actor, text: str | None, **place: object) -> dict[str, Any]:
    try:
        return {
            "preview": invoke(operations.PREVIEW_PAGE, actor, {"text": text or "", **place}).html
        }
    except (Invalid, NotFound) as refusal:
        return {"preview_error": refusal.message}
