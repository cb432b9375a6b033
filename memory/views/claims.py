"""The short addresses in an agent's context, which lead to a claim's or a passage's page."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import Conflict, Invalid, NotFound
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain, render_page_or_fragment, signed_in, submit
from memory.access import claims_in_any_brain, id_starts_with, sources_in_any_brain
from memory.claims import operations
from memory.claims.operations import INSPECT_CLAIM
from memory.curation.operations import (
    ACCEPT,
    CORRECT,
    CURATE,
    HISTORY,
    LIST_RECEIPTS,
    REVIEW,
    UNDO,
    WITHDRAW,
    WITHDRAW_LEARNED,
)
from memory.forms import ClaimForm, CorrectionForm, ReasonForm
from memory.links import MATCHES_SHOWN
from memory.models import Claim
from memory.models.sources import passage_path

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
        "lineage": invoke(HISTORY, actor, {"id": claim_id}).items,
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


@in_brain
def review(request: HttpRequest, actor: Actor) -> HttpResponse:
    tab = filters_from(request, "unverified", "retired")
    # A retired rule's claims are decided in bulk, as many as one decision takes.
    filters = {"limit": 200 if "retired" in tab else 20, **tab, **filters_from(request, "cursor")}
    queue = invoke(REVIEW, actor, filters)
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
            invoke(ACCEPT, actor, {**claims[0], "reason": reason, "replace": True})
        elif action == "keep_earlier":
            reason = reason or "A reviewer kept the earlier claim."
            invoke(WITHDRAW, actor, {**claims[0], "reason": reason})
        else:
            decision = {"action": action, "claims": claims, "reason": reason}
            invoke(CURATE, actor, decision | {"keep_both": "bulk" not in request.POST})
    except (Conflict, Invalid, NotFound) as error:
        messages.error(request, error.message)
    else:
        messages.success(request, f"{_DONE[action]} {len(claims)} claim{pluralize(len(claims))}.")
    return redirect(_way_back(request) or reverse("review", args=[actor.brain.slug]))


@require_POST
@in_brain
def undo(request: HttpRequest, actor: Actor) -> HttpResponse:
    try:
        undone = invoke(UNDO, actor, {"decision": request.POST.get("decision", "")})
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
    if corrected := submit(form, CORRECT, actor, id=claim_id, **headline):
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
    if result := submit(form, WITHDRAW_LEARNED, actor, source=source_id, device=device_id):
        messages.success(
            request, f"Withdrew {len(result.items)} claim{pluralize(len(result.items))}."
        )
        return redirect("claims", actor.brain.slug)
    context = {"form": form, "origin": "device" if device_id else "source"}
    return render(request, "memory/withdraw_learned.html", context)


class Match(NamedTuple):
    path: str
    label: str
    brain: str


def short_claim(request: HttpRequest, prefix: str) -> HttpResponse:
    claims = claims_in_any_brain(signed_in(request)).filter(id_starts_with(prefix))
    found = claims.select_related("brain").order_by("created_at")[:MATCHES_SHOWN]
    return _follow(request, [Match(c.get_absolute_url(), c.text, c.brain.name) for c in found])


def short_passage(request: HttpRequest, prefix: str, position: str) -> HttpResponse:
    sources = sources_in_any_brain(signed_in(request)).filter(id_starts_with(prefix))
    matches = [
        Match(passage_path(s.brain.slug, s.pk, int(position), s.kind), s.title, s.brain.name)
        for s in sources.select_related("brain").order_by("created_at")[:MATCHES_SHOWN]
    ]
    return _follow(request, matches)


def _follow(request: HttpRequest, matches: Sequence[Match]) -> HttpResponse:
    """Go to the only match, or let the reader choose among several."""
    if not matches:
        raise Http404
    if len(matches) == 1:
        return redirect(matches[0].path)
    return render(request, "memory/ambiguous.html", {"matches": matches})
