from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from brains.actors import Actor
from brains.operation import invoke
from brains.portal import filters_from, in_brain
from tools.calls import operations
from tools.models import Call, State


@in_brain
def calls(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = invoke(operations.LIST, actor, filters_from(request, "state", "connection", "cursor"))
    return render(request, "tools/calls.html", {"listing": listing, "states": State})


@in_brain
def approvals(request: HttpRequest, actor: Actor) -> HttpResponse:
    waiting = {"state": State.AWAITING_APPROVAL, **filters_from(request, "cursor")}
    return render(
        request, "tools/approvals.html", {"listing": invoke(operations.LIST, actor, waiting)}
    )


@in_brain
def call(request: HttpRequest, actor: Actor, call_id: UUID) -> HttpResponse:
    if request.method == "POST":
        approve = request.POST.get("decision") == "approve"
        invoke(
            operations.DECIDE,
            actor,
            {"id": call_id, "approve": approve, "seal": request.POST.get("seal", "")},
        )
        messages.success(request, "Approved." if approve else "Denied.")
        return redirect("call", actor.brain.slug, call_id)
    shown = invoke(operations.INSPECT, actor, {"id": call_id})
    is_under_way = shown.state in Call.OPEN and shown.state != State.AWAITING_APPROVAL
    return render(request, "tools/call.html", {"call": shown, "is_under_way": is_under_way})
