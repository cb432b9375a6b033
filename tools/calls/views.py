"""The portal's pages for calls and their approval."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from brains.core.actors import Actor
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain
from tools.calls.operations import DECIDE, INSPECT, LIST
from tools.models import Call, State


@in_brain
def calls(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = invoke(LIST, actor, filters_from(request, "state", "connection", "cursor"))
    return render(request, "tools/calls.html", {"listing": listing, "states": State})


@in_brain
def approvals(request: HttpRequest, actor: Actor) -> HttpResponse:
    waiting = {"state": State.AWAITING_APPROVAL, **filters_from(request, "cursor")}
    return render(request, "tools/approvals.html", {"listing": invoke(LIST, actor, waiting)})


@in_brain
def call(request: HttpRequest, actor: Actor, call_id: UUID) -> HttpResponse:
    if request.method == "POST":
        approve = request.POST.get("decision") == "approve"
        seal = request.POST.get("seal", "")
        invoke(DECIDE, actor, {"id": call_id, "approve": approve, "seal": seal})
        messages.success(request, "Approved." if approve else "Denied.")
        return redirect("call", actor.brain.slug, call_id)
    shown = invoke(INSPECT, actor, {"id": call_id})
    is_under_way = shown.state in Call.OPEN and shown.state != State.AWAITING_APPROVAL
    return render(request, "tools/call.html", {"call": shown, "is_under_way": is_under_way})
