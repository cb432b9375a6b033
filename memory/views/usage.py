from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from brains.actors import Actor
from brains.operation import invoke
from brains.portal import filters_from, in_brain, submit
from memory.forms import BudgetsForm
from memory.policies.operations import SET_BUDGETS, SHOW_POLICIES
from memory.usage.operations import USAGE


@in_brain
def usage(request: HttpRequest, actor: Actor) -> HttpResponse:
    # As many idle claims as one decision takes.
    filters = {"limit": 200, **filters_from(request, "idle_days", "cursor")}
    context = {"usage": invoke(USAGE, actor, filters), "idle_periods": (60, 90, 180, 365)}
    return render(request, "memory/usage.html", context)


@in_brain
def budgets(request: HttpRequest, actor: Actor) -> HttpResponse:
    current = invoke(SHOW_POLICIES, actor, {}).budgets
    form = BudgetsForm(request.POST or None, initial=current.model_dump())
    if submit(form, SET_BUDGETS, actor):
        messages.success(request, "Saved.")
        return redirect("budgets", actor.brain.slug)
    return render(request, "memory/budgets.html", {"form": form})
