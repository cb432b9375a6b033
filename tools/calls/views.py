"""The portal's pages for calls and their approval."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from brains.core.actors import Actor
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain
from tools.calls.operations import DECIDE, INSPECT, LIST, USAGE
from tools.models import Call, State

_PERIODS = {"1": "Last day", "7": "Last 7 days", "30": "Last 30 days", "365": "Last year"}
_MOST_USED = 8


@in_brain
def calls(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = invoke(LIST, actor, filters_from(request, "state", "connection", "tool", "cursor"))
    usage = invoke(USAGE, actor, filters_from(request, "days", "connection", "tool")).items
    context = {
        "listing": listing,
        "states": State,
        "periods": _PERIODS,
        "usage": usage if "all" in request.GET else usage[:_MOST_USED],
        "tools_used": len(usage),
    }
    return render(request, "tools/calls.html", context)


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
    if shown.state == State.AWAITING_APPROVAL and "while_waiting" in request.GET:
        # Swapping the page would take the focus and the selection from whoever is deciding.
        return HttpResponse(status=204)
    return render(request, "tools/call.html", {"call": shown, "is_open": shown.state in Call.OPEN})
