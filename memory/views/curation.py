from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.views.decorators.http import require_POST

from brains.actors import Actor, Right
from brains.errors import Conflict, Invalid, NotFound
from brains.operation import invoke
from brains.portal import filters_from, in_brain, submit
from memory.curation import operations
from memory.forms import CorrectionForm, ReasonForm
from memory.operations import INSPECT_CLAIM
from memory.views.claims import new_claim_form

_DONE = {
    "accept": "Accepted",
    "replace": "Accepted",
    "withdraw": "Withdrew",
    "keep_earlier": "Withdrew",
    "restore": "Restored",
    "pin": "Pinned",
    "unpin": "Unpinned",
    "dismiss": "Dismissed the feedback on",
    "retire": "Retired",
}


@in_brain
def review(request: HttpRequest, actor: Actor) -> HttpResponse:
    tab = filters_from(request, "unverified", "retired")
    # A retired rule's claims are decided in bulk, as many as one decision takes.
    filters = {"limit": 200 if "retired" in tab else 20, **tab, **filters_from(request, "cursor")}
    queue = invoke(operations.REVIEW, actor, filters)
    if not queue.items and "cursor" in filters:
        # This page has been cleared, but newer claims may still wait.
        return redirect(f"{request.path}?{urlencode(tab)}")
    return render(request, "memory/review.html", {"queue": queue})


@require_POST
@in_brain
def decide(request: HttpRequest, actor: Actor) -> HttpResponse:
    """One decision on the claims that a form names, each as id:revision."""
    action, reason = request.POST.get("action", ""), request.POST.get("reason", "")
    chosen = (value.partition(":") for value in request.POST.getlist("claim"))
    claims = [{"id": claim_id, "revision": revision} for claim_id, _, revision in chosen]
    try:
        if not claims:
            raise Invalid("Select at least one claim first.")
        if action == "replace":
            invoke(operations.ACCEPT, actor, {**claims[0], "reason": reason, "replace": True})
        elif action == "keep_earlier":
            reason = reason or "A reviewer kept the earlier claim."
            invoke(operations.WITHDRAW, actor, {**claims[0], "reason": reason})
        else:
            decision = {"action": action, "claims": claims, "reason": reason}
            invoke(operations.CURATE, actor, decision | {"keep_both": "bulk" not in request.POST})
    except (Conflict, Invalid, NotFound) as error:
        messages.error(request, error.message)
    else:
        messages.success(request, f"{_DONE[action]} {len(claims)} claim{pluralize(len(claims))}.")
    return redirect(_way_back(request) or reverse("review", args=[actor.brain.slug]))


@require_POST
@in_brain
def undo(request: HttpRequest, actor: Actor) -> HttpResponse:
    try:
        undone = invoke(operations.UNDO, actor, {"decision": request.POST.get("decision", "")})
    except (Conflict, Invalid, NotFound) as error:
        messages.error(request, error.message)
    else:
        messages.success(
            request, f"Undone, for {len(undone.items)} claim{pluralize(len(undone.items))}."
        )
    return redirect(_way_back(request) or reverse("review", args=[actor.brain.slug]))


def _way_back(request: HttpRequest) -> str | None:
    back = request.POST.get("next") or request.GET.get("next", "")
    return back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else None


@in_brain
def correct(request: HttpRequest, actor: Actor, claim_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    try:
        claim = invoke(INSPECT_CLAIM, actor, {"id": claim_id})
    except NotFound:
        if "text" not in request.POST:
            raise
        return _offer_as_new_claim(request, actor)
    form = CorrectionForm(request.POST or None, initial=claim.model_dump(exclude={"reason"}))
    if not claim.predicate:
        del form.fields["value"]
    headline = {"applies_when": request.POST.get("applies_when")}  # An emptied field counts too.
    if corrected := submit(form, operations.CORRECT, actor, id=claim_id, **headline):
        messages.success(request, "Corrected. The old wording is in its history.")
        return redirect(
            _way_back(request) or reverse("claim", args=[actor.brain.slug, corrected.id])
        )
    if form.is_bound:
        # The page now shows the claim as it stands, so saving again overwrites nothing unseen.
        form.data = {**request.POST.dict(), "revision": claim.revision}
    return render(
        request, "memory/correct.html", {"claim": claim, "form": form, "back": _way_back(request)}
    )


def _offer_as_new_claim(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = new_claim_form(actor, request.POST)
    form.add_error(None, "That claim has been erased. You can save your text as a new one.")
    return render(request, "memory/new_claim.html", {"form": form})


@in_brain
def withdraw_learned(
    request: HttpRequest, actor: Actor, source_id: UUID | None = None, device_id: UUID | None = None
) -> HttpResponse:
    actor.require(Right.CURATE)
    form = ReasonForm(request.POST or None)
    if result := submit(
        form, operations.WITHDRAW_LEARNED, actor, source=source_id, device=device_id
    ):
        messages.success(
            request, f"Withdrew {len(result.items)} claim{pluralize(len(result.items))}."
        )
        return redirect("claims", actor.brain.slug)
    context = {"form": form, "origin": "device" if device_id else "source"}
    return render(request, "memory/withdraw_learned.html", context)
