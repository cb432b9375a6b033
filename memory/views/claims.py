"""Pages that list, show, write, correct and review claims, and those that confirm an erasure."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import Invalid, NotFound, StateConflict
from brains.core.operation import Operation, invoke
from brains.core.portal import filters_from, in_brain, render_page_or_fragment, submit
from memory.claims.operations import CONTRIBUTE, INSPECT_CLAIM, LIST_CLAIMS, LIST_PREDICATES
from memory.curation import operations as curation
from memory.erasure.operations import ERASE_CLAIM, ERASE_SOURCE, ERASE_TEXT
from memory.erasure.schemas import ErasedOutput
from memory.forms import ClaimForm, CorrectionForm, EraseTextForm, ReasonForm
from memory.models import Claim
from memory.models.claims import Trait
from memory.sources.operations import INSPECT_SOURCE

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
_Erase = Operation[Any, ErasedOutput]


@in_brain
def claims(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = filters_from(request, "kind", "status", "cursor")
    listing = invoke(LIST_CLAIMS, actor, filters)
    context = {"claims": listing, "kinds": Claim.Kind, "statuses": Claim.Status}
    return render_page_or_fragment(request, "memory/claims.html", "memory/_claims.html", context)


@in_brain
def claim(request: HttpRequest, actor: Actor, claim_id: UUID) -> HttpResponse:
    receipts = {"id": claim_id, "limit": 10, **filters_from(request, "cursor")}
    context = {
        "claim": invoke(INSPECT_CLAIM, actor, {"id": claim_id}),
        "lineage": invoke(curation.HISTORY, actor, {"id": claim_id}).items,
        "receipts": invoke(curation.LIST_RECEIPTS, actor, receipts) if actor.can_curate else None,
        "skill_kinds": Claim.Kind.having(Trait.SKILL_SOURCE),
    }
    return render(request, "memory/claim.html", context)


@in_brain
def new_claim(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.CONTRIBUTE)
    form = _claim_form(actor, request.POST or None)
    if saved := submit(form, CONTRIBUTE, actor):
        messages.success(request, " ".join(saved.warnings) or "Remembered.")
        return redirect("claim", actor.brain.slug, saved.id)
    return render(request, "memory/new_claim.html", {"form": form})


@in_brain
def correct(request: HttpRequest, actor: Actor, claim_id: UUID) -> HttpResponse:
    actor.require(Right.CURATE)
    try:
        claim = invoke(INSPECT_CLAIM, actor, {"id": claim_id})
    except NotFound:
        if "text" not in request.POST:
            raise
        rescued = _claim_form(actor, request.POST)
        rescued.add_error(None, "That claim has been erased. You can save your text as a new one.")
        return render(request, "memory/new_claim.html", {"form": rescued})
    form = CorrectionForm(request.POST or None, initial=claim.model_dump(exclude={"reason"}))
    if not claim.predicate:
        del form.fields["value"]
    # `submit` leaves empty fields out, but emptying this one is a correction too.
    applies_when, back = request.POST.get("applies_when"), _next_path(request)
    if corrected := submit(form, curation.CORRECT, actor, id=claim_id, applies_when=applies_when):
        messages.success(request, "Corrected. The old wording is in its history.")
        return redirect(back or reverse("claim", args=[actor.brain.slug, corrected.id]))
    if form.is_bound:
        # The page now shows the claim as it stands, so saving again overwrites nothing unseen.
        form.data = {**request.POST.dict(), "revision": claim.revision}
    return render(request, "memory/correct.html", {"claim": claim, "form": form, "back": back})


@in_brain
def review(request: HttpRequest, actor: Actor) -> HttpResponse:
    tab = filters_from(request, "unverified", "retired")
    # A retired rule's claims are decided in bulk, as many as one decision takes.
    filters = {"limit": 200 if "retired" in tab else 20, **tab, **filters_from(request, "cursor")}
    queue = invoke(curation.REVIEW, actor, filters)
    if not queue.items and "cursor" in filters:
        # This page has been cleared, but newer claims may still wait.
        return redirect(f"{request.path}?{urlencode(tab)}")
    return render(request, "memory/review.html", {"queue": queue})


@require_POST
@in_brain
def decide(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Apply one decision to the claims that the form names, each as id:revision."""
    chosen = (value.partition(":") for value in request.POST.getlist("claim"))
    claims = [{"id": claim_id, "revision": revision} for claim_id, _, revision in chosen]
    try:
        _apply_decision(actor, request.POST, claims)
    except (StateConflict, Invalid, NotFound) as error:
        messages.error(request, error.message)
    else:
        messages.success(request, f"{_DONE[request.POST['action']]} {_counted(claims)}.")
    return redirect(_next_path(request) or reverse("review", args=[actor.brain.slug]))


def _apply_decision(actor: Actor, data: QueryDict, claims: list[dict[str, str]]) -> None:
    """Invoke the operation that the pressed button stands for."""
    action, reason = data.get("action", ""), data.get("reason", "")
    if not claims:
        raise Invalid("Select at least one claim first.")
    if action == "replace":
        invoke(curation.ACCEPT, actor, {**claims[0], "reason": reason, "replace": True})
    elif action == "keep_earlier":
        reason = reason or "A reviewer kept the earlier claim."
        invoke(curation.WITHDRAW, actor, {**claims[0], "reason": reason})
    else:
        decision = {"action": action, "claims": claims, "reason": reason}
        invoke(curation.CURATE, actor, decision | {"keep_both": "bulk" not in data})


@require_POST
@in_brain
def undo(request: HttpRequest, actor: Actor) -> HttpResponse:
    try:
        undone = invoke(curation.UNDO, actor, {"decision": request.POST.get("decision", "")})
    except (StateConflict, Invalid, NotFound) as error:
        messages.error(request, error.message)
    else:
        messages.success(request, f"Undone, for {_counted(undone.items)}.")
    return redirect(_next_path(request) or reverse("review", args=[actor.brain.slug]))


@in_brain
def withdraw_learned(
    request: HttpRequest, actor: Actor, source_id: UUID | None = None, device_id: UUID | None = None
) -> HttpResponse:
    actor.require(Right.CURATE)
    form = ReasonForm(request.POST or None)
    if result := submit(form, curation.WITHDRAW_LEARNED, actor, source=source_id, device=device_id):
        messages.success(request, f"Withdrew {_counted(result.items)}.")
        return redirect("claims", actor.brain.slug)
    context = {"form": form, "origin": "device" if device_id else "source"}
    return render(request, "memory/withdraw_learned.html", context)


def _claim_form(actor: Actor, data: QueryDict | None) -> ClaimForm:
    predicates = invoke(LIST_PREDICATES, actor, {}).items
    return ClaimForm(data, [predicate.name for predicate in predicates])


def _next_path(request: HttpRequest) -> str | None:
    """Return the `next` parameter, if it is a path on this site."""
    back = request.POST.get("next") or request.GET.get("next", "")
    return back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else None


def _counted(claims: Sequence[object]) -> str:
    return f"{len(claims)} claim{pluralize(len(claims))}"


@in_brain
def erase_claim(request: HttpRequest, actor: Actor, claim_id: UUID) -> HttpResponse:
    claim = invoke(INSPECT_CLAIM, actor, {"id": claim_id})
    return _confirm_erasure(request, actor, ERASE_CLAIM, claim_id, "claim", claim.text)


@in_brain
def erase_source(request: HttpRequest, actor: Actor, source_id: UUID) -> HttpResponse:
    source = invoke(INSPECT_SOURCE, actor, {"id": source_id, "limit": 1})
    return _confirm_erasure(request, actor, ERASE_SOURCE, source_id, source.kind, source.title)


@sensitive_post_parameters("text")
@never_cache
@in_brain
def erase_text(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    form = EraseTextForm(request.POST or None)
    # Only the very text that was previewed is erased; an edit since then is previewed anew.
    is_confirmed = request.POST.get("confirmed", "").split() == request.POST.get("text", "").split()
    erased = submit(form, ERASE_TEXT, actor, preview=not is_confirmed)
    if erased and is_confirmed:
        return _erased(request, actor)
    context = {"form": form, "counts": _erased_counts(erased), "previewed": erased}
    return render(request, "memory/erase_text.html", context)


def _confirm_erasure(
    request: HttpRequest, actor: Actor, operation: _Erase, target: UUID, noun: str, label: str
) -> HttpResponse:
    """Ask to confirm an erasure. A preview runs it and rolls it back, so that too needs a POST."""
    actor.require(operation.right)
    context: dict[str, Any] = {"noun": noun, "label": label}
    if request.method == "POST":
        erased = invoke(operation, actor, {"id": target, "preview": "preview" in request.POST})
        if not erased.preview:
            return _erased(request, actor)
        context["counts"] = _erased_counts(erased)
    return render(request, "memory/erase.html", context)


def _erased(request: HttpRequest, actor: Actor) -> HttpResponse:
    messages.success(request, "Erased.")
    return redirect("home", actor.brain.slug)


def _erased_counts(erased: ErasedOutput | None) -> list[tuple[str, int]]:
    return [(name, count) for name, count in erased or [] if type(count) is int and count]
