"""The tabs of a Brain's settings that concern memory: its policies, usage and embeddings."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from brains.core.actors import Actor
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain, render_page_or_fragment, submit
from memory import forms
from memory.claims.operations import LIST_PREDICATES
from memory.curation.operations import ADD_PREDICATE
from memory.policies import operations
from memory.policies.services import describe_losses
from memory.recall.operations import INDEX_STATUS
from memory.usage import USAGE


@in_brain
def capture(request: HttpRequest, actor: Actor) -> HttpResponse:
    current = invoke(operations.SHOW_POLICIES, actor, {}).capture
    form = forms.CapturePolicyForm(request.POST or None, initial=current.model_dump())
    would_save = actor.can_manage and form.is_valid()
    losses = describe_losses(actor.brain, form.cleaned_data) if would_save else ""
    # The button carries what its user was shown, so it confirms nothing else.
    is_confirmed = losses in ("", request.POST.get("confirmed"))
    if is_confirmed and submit(form, operations.SET_CAPTURE, actor):
        messages.success(request, "Saved.")
        return redirect("capture", actor.brain.slug)
    return render(request, "memory/capture.html", {"form": form, "losses": losses})


@in_brain
def budgets(request: HttpRequest, actor: Actor) -> HttpResponse:
    current = invoke(operations.SHOW_POLICIES, actor, {}).budgets
    form = forms.BudgetsForm(request.POST or None, initial=current.model_dump())
    if submit(form, operations.SET_BUDGETS, actor):
        messages.success(request, "Saved.")
        return redirect("budgets", actor.brain.slug)
    return render(request, "memory/budgets.html", {"form": form})


@in_brain
def threshold(request: HttpRequest, actor: Actor) -> HttpResponse:
    current = invoke(operations.INSPECT_RECALL, actor, {})
    form = forms.RecallPolicyForm(request.POST or None, initial=current.model_dump())
    if submit(form, operations.SET_RECALL, actor):
        messages.success(request, "Saved.")
        return redirect("explain", actor.brain.slug)
    return render(request, "memory/threshold.html", {"form": form})


@in_brain
def learning(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _learning_page(request, actor, for_model=request.POST or None, for_agents=None)


@require_POST
@in_brain
def set_learning(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _learning_page(request, actor, for_model=None, for_agents=request.POST)


def _learning_page(
    request: HttpRequest, actor: Actor, *, for_model: QueryDict | None, for_agents: QueryDict | None
) -> HttpResponse:
    """Show the page's two forms, and save the one that is given data."""
    policies = invoke(operations.SHOW_POLICIES, actor, {})
    form = forms.ModelPolicyForm(for_model, policies.model)
    initial = policies.learning.model_dump()
    agents = forms.LearningPolicyForm(for_agents, initial=initial, auto_id="agents_%s")
    if submit(form, operations.SET_MODEL, actor) or submit(agents, operations.SET_LEARNING, actor):
        messages.success(request, "Saved.")
        return redirect("learning", actor.brain.slug)
    context = {"form": form, "agents_form": agents, "model": policies.model}
    fragment = "memory/_model_status.html"
    return render_page_or_fragment(request, "memory/learning.html", fragment, context)


@require_POST
@in_brain
def retry_model(request: HttpRequest, actor: Actor) -> HttpResponse:
    invoke(operations.RETRY_MODEL, actor, {})
    messages.success(request, "Trying again.")
    return redirect("learning", actor.brain.slug)


@in_brain
def predicates(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = forms.PredicateForm(request.POST or None)
    if submit(form, ADD_PREDICATE, actor):
        messages.success(request, "Added.")
        return redirect("predicates", actor.brain.slug)
    listing = invoke(LIST_PREDICATES, actor, {})
    return render(request, "memory/predicates.html", {"form": form, "predicates": listing.items})


@in_brain
def usage(request: HttpRequest, actor: Actor) -> HttpResponse:
    # As many idle claims as one decision takes.
    filters = {"limit": 200, **filters_from(request, "idle_days", "cursor")}
    context = {"usage": invoke(USAGE, actor, filters), "idle_periods": (60, 90, 180, 365)}
    return render(request, "memory/usage.html", context)


@in_brain
def embeddings(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"index": invoke(INDEX_STATUS, actor, {})}
    fragment = "memory/_embedding_status.html"
    return render_page_or_fragment(request, "memory/embeddings.html", fragment, context)
