"""Pages that preview and confirm an erasure."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from brains.core.actors import Actor, Right
from brains.core.operation import Operation, invoke
from brains.core.portal import in_brain, submit
from memory.claims.operations import INSPECT_CLAIM
from memory.erasure import operations
from memory.erasure.schemas import ErasedOutput
from memory.forms import EraseTextForm
from memory.sources.operations import INSPECT_SOURCE

_Erase = Operation[Any, ErasedOutput]


@in_brain
def erase_claim(request: HttpRequest, actor: Actor, claim_id: UUID) -> HttpResponse:
    claim = invoke(INSPECT_CLAIM, actor, {"id": claim_id})
    return _confirm(request, actor, operations.ERASE_CLAIM, claim_id, "claim", claim.text)


@in_brain
def erase_source(request: HttpRequest, actor: Actor, source_id: UUID) -> HttpResponse:
    source = invoke(INSPECT_SOURCE, actor, {"id": source_id, "limit": 1})
    return _confirm(request, actor, operations.ERASE_SOURCE, source_id, source.kind, source.title)


@sensitive_post_parameters("text")
@never_cache
@in_brain
def erase_text(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    form = EraseTextForm(request.POST or None)
    # Only the very text that was previewed is erased; an edit since then is previewed anew.
    is_confirmed = request.POST.get("confirmed", "").split() == request.POST.get("text", "").split()
    erased = submit(form, operations.ERASE_TEXT, actor, preview=not is_confirmed)
    if erased and is_confirmed:
        return _erased(request, actor)
    context = {"form": form, "counts": _counts(erased), "previewed": erased}
    return render(request, "memory/erase_text.html", context)


def _confirm(
    request: HttpRequest, actor: Actor, operation: _Erase, target: UUID, noun: str, label: str
) -> HttpResponse:
    """Ask to confirm an erasure. A preview runs it and rolls it back, so that too needs a POST."""
    actor.require(operation.right)
    context: dict[str, Any] = {"noun": noun, "label": label}
    if request.method == "POST":
        erased = invoke(operation, actor, {"id": target, "preview": "preview" in request.POST})
        if not erased.preview:
            return _erased(request, actor)
        context["counts"] = _counts(erased)
    return render(request, "memory/erase.html", context)


def _erased(request: HttpRequest, actor: Actor) -> HttpResponse:
    messages.success(request, "Erased.")
    return redirect("home", actor.brain.slug)


def _counts(erased: ErasedOutput | None) -> list[tuple[str, int]]:
    return [(name, count) for name, count in erased or [] if type(count) is int and count]
