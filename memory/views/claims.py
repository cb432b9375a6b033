from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from brains.actors import Actor, Right
from brains.operation import invoke
from brains.portal import filters_from, in_brain, render_page_or_fragment, submit
from memory import operations
from memory.curation.operations import LIST_RECEIPTS
from memory.forms import ClaimForm
from memory.models import Claim


@in_brain
def claims(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = filters_from(request, "kind", "status", "cursor")
    context = {
        "claims": invoke(operations.LIST_CLAIMS, actor, filters),
        "kinds": Claim.Kind,
        "statuses": Claim.Status,
    }
    return render_page_or_fragment(request, "memory/claims.html", "memory/_claims.html", context)


@in_brain
def claim(request: HttpRequest, actor: Actor, claim_id: UUID) -> HttpResponse:
    receipts = {"id": claim_id, "limit": 10, **filters_from(request, "cursor")}
    context = {
        "claim": invoke(operations.INSPECT_CLAIM, actor, {"id": claim_id}),
        "lineage": invoke(operations.HISTORY, actor, {"id": claim_id}).items,
        "receipts": invoke(LIST_RECEIPTS, actor, receipts) if actor.can_curate else None,
    }
    return render(request, "memory/claim.html", context)


@in_brain
def new_claim(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.CONTRIBUTE)
    form = new_claim_form(actor, request.POST or None)
    if saved := submit(form, operations.CONTRIBUTE, actor):
        messages.success(request, " ".join(saved.warnings) or "Remembered.")
        return redirect("claim", actor.brain.slug, saved.id)
    return render(request, "memory/new_claim.html", {"form": form})


def new_claim_form(actor: Actor, data: QueryDict | None) -> ClaimForm:
    predicates = invoke(operations.LIST_PREDICATES, actor, {}).items
    return ClaimForm(data, [predicate.name for predicate in predicates])
