"""Proposals: their list, each one's diff, and what the editor needs to start from one."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from brains.core.actors import Actor
from brains.core.errors import Invalid, NotFound
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain, submit
from memory.models import Proposal
from memory.wiki.operations import PREVIEW_PAGE
from memory.wiki.proposals import operations
from memory.wiki.proposals.schemas import ProposalDetailOutput
from memory.wiki.schemas import SavedPageOutput
from memory.wiki.tree import path_to
from memory.wiki.views.pages import read_page, show_saved


@in_brain
def proposals(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = filters_from(request, "page", "decided", "cursor")
    listing = invoke(operations.LIST_PROPOSALS, actor, filters)
    return render(request, "wiki/proposals/list.html", {"listing": listing})


@in_brain
def proposal(request: HttpRequest, actor: Actor, proposal_id: UUID) -> HttpResponse:
    if request.method == "POST":
        return _decide(request, actor, proposal_id)
    shown = invoke(operations.INSPECT_PROPOSAL, actor, {"id": proposal_id})
    context: dict[str, Any] = {"proposal": shown, "parents": path_to(actor, shown.parent)}
    if shown.page:
        context["page"] = read_page(actor, id=shown.page)
    else:
        with suppress(Invalid):  # Erasure's marks may have taken it past a page's length.
            draft = {"text": shown.text, "parent": shown.parent}
            context["preview"] = invoke(PREVIEW_PAGE, actor, draft).html
    return render(request, "wiki/proposals/proposal.html", context)


def _decide(request: HttpRequest, actor: Actor, proposal_id: UUID) -> HttpResponse:
    if request.POST.get("decision") != "accept":
        invoke(operations.DECLINE_PROPOSAL, actor, {"id": proposal_id})
        messages.success(request, "Declined.")
        return redirect("proposals", actor.brain.slug)
    choices = {side: request.POST.getlist(side) for side in ("keep_mine", "keep_theirs")}
    seen = {"id": proposal_id, "base_revision": request.POST.get("base_revision")}
    saved = invoke(operations.ACCEPT_PROPOSAL, actor, seen | choices)
    return show_saved(request, actor, saved, "Accepted.")


def proposal_in_editor(
    request: HttpRequest, actor: Actor, page_id: UUID | None
) -> ProposalDetailOutput | None:
    """Return the open proposal for this page that the editor's address names.

    If another person has decided it meanwhile, the edit goes on as an ordinary one.
    """
    if proposal_id := request.GET.get("proposal"):
        with suppress(Invalid, NotFound):
            found = invoke(operations.INSPECT_PROPOSAL, actor, {"id": proposal_id})
            if found.status == Proposal.Status.OPEN and found.page == page_id:
                return found
    return None


def editor_fields(proposal: ProposalDetailOutput) -> dict[str, Any]:
    """Return what the editor starts with. Any overlaps are left for it to show on saving."""
    if (merged := proposal.merged) and not merged.overlaps:
        return {"title": merged.title, "text": merged.text, "base_revision": merged.revision}
    return proposal.model_dump(include={"title", "text", "base_revision", "parent"})


def accept_edited(
    form: Form, actor: Actor, proposal: ProposalDetailOutput, **edit: Any
) -> SavedPageOutput | None:
    """Accept a proposal with the editor's values. An empty one must not mean "as proposed"."""
    if not form.is_valid():
        return None
    values = {"text": form.cleaned_data["text"], "parent": form.cleaned_data.get("parent") or None}
    return submit(form, operations.ACCEPT_PROPOSAL, actor, **values | edit | {"id": proposal.id})
