"""The pages that need attention, and the forms that assign, review and dismiss."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import NotFound
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain, submit
from memory.access import access_page
from memory.wiki.upkeep import operations
from memory.wiki.upkeep.forms import AssignForm
from memory.wiki.upkeep.selectors import possible_owners
from memory.wiki.views.pages import read_page


@in_brain
def attention(request: HttpRequest, actor: Actor) -> HttpResponse:
    pages = invoke(operations.LIST_ATTENTION, actor, filters_from(request, "mine", "start"))
    return render(request, "wiki/attention.html", {"pages": pages})


@in_brain
def assign_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    page = read_page(actor, id=page_id)
    form = AssignForm(request.POST or None, possible_owners(actor), dict(page.upkeep))
    if submit(form, operations.ASSIGN_PAGE, actor, id=page_id):
        messages.success(request, "Saved.")
        return redirect("page", actor.brain.slug, page.slug)
    return render(request, "wiki/assign.html", {"page": page, "form": form})


@require_POST
@in_brain
def review_page(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    invoke(operations.REVIEW_PAGE, actor, {"id": page_id})
    messages.success(request, "Marked as reviewed.")
    return redirect(access_page(actor, page_id))


@require_POST
@in_brain
def dismiss_mark(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    page = access_page(actor, page_id)
    try:
        invoke(operations.DISMISS_MARK, actor, {"id": page_id, "mark": request.POST.get("mark")})
    except NotFound:
        messages.info(request, "That mark had already cleared.")
    else:
        messages.success(request, "Dismissed.")
    return redirect(page)
